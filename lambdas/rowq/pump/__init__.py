"""Push consumers: invoking a function with a queue's messages, as Lambda does for SQS.

`starter` decides when a pump is needed. `run` is one invocation of the pump function: it holds a
lease from `concurrency`, and runs the loop in `pump`, which fills and finishes each `batch`.
"""
