"""Why a redrive failed, in words. The command line and the console say the same."""

import rowq
from rowq.engine import NO_QUEUE, NO_SOURCE, TOO_COSTLY, Left
from rowq_cli.terminal import counted

# What is known of a failure if the task has counted nothing.
_FAILURES = {
    NO_SOURCE: "A message was sent here directly, so it has no queue to go back to.",
    NO_QUEUE: "A queue that it needs has been deleted.",
}
# Naming a queue for all the messages would also send it those of other sources.
_ADVICE = "To move those, choose them by their ids and name a queue for them{option}."


def failure_of(task: rowq.MoveTask, *, option: str = "") -> str | None:
    """It includes what the task left. `option` is how the user names a destination."""
    if not task.left:
        return task.failure and _FAILURES.get(task.failure, task.failure)
    sentences = [f"Left {counted(each.messages)} {_why(each)}." for each in task.left]
    if task.failure and task.failure != task.left[0].reason:
        sentences.append(_FAILURES.get(task.failure, task.failure))
    return " ".join([*sentences, _ADVICE.format(option=option and f" with {option}")])


def _why(left: Left) -> str:
    source = f"the deleted queue {left.queue}" if left.queue else "other deleted queues"
    return {
        NO_SOURCE: "sent here directly, with no queue to go back to",
        NO_QUEUE: f"from {source}",
        TOO_COSTLY: "too large for this filter to test",
    }.get(left.reason, f"because of {left.reason}")
