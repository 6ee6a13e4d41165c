"""Delivering a queue's messages to its webhook, as one more target of the pump.

`run` sets up a pump whose batches hold one message, and whose function is a `Poster`. That builds
a `request`, sends it with the `http_client`, and judges the `reply`. `pacing` slows the pump.
"""
