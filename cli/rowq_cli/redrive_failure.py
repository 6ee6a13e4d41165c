"""Explains why a move task failed or left messages, for both the command line and the console."""

import rowq
from rowq.engine import (
    DELAY_TOO_LONG,
    NO_ARCHIVE,
    NO_PAYLOAD,
    NO_QUEUE,
    NO_SOURCE,
    TOO_COSTLY,
    Left,
)
from rowq_cli.terminal import pluralise

# These explain a failure for which the task has no counts of messages left.
_FAILURES = {
    NO_SOURCE: "A message was sent here directly, so it has no queue to go back to.",
    NO_QUEUE: "A queue that it needs has been deleted.",
    NO_ARCHIVE: "The archive was turned off.",
}
# A destination for the whole redrive would also get the messages of other sources.
_ADVICE = "To move those, choose them by their ids and name a queue for them{option}."


def describe_failure(task: rowq.MoveTask, *, option: str = "") -> str | None:
    """Explain the failure and the messages left. `option` is how the user names a destination."""
    if not task.left:
        return task.failure and _FAILURES.get(task.failure, task.failure)
    verb = "Would leave" if task.dry_run else "Left"
    sentences = [f"{verb} {pluralise(each.messages)} {_why(each)}." for each in task.left]
    if task.failure and not only_left_messages(task):
        sentences.append(_FAILURES.get(task.failure, task.failure))
    if task.kind == "REDRIVE":
        sentences.append(_ADVICE.format(option=option and f" with {option}"))
    return " ".join(sentences)


def only_left_messages(task: rowq.MoveTask) -> bool:
    """Whether the task counts as failed only because it could not move some messages."""
    return bool(task.left) and task.failure == task.left[0].reason


def _why(left: Left) -> str:
    source = f"the deleted queue {left.queue}" if left.queue else "other deleted queues"
    return {
        NO_SOURCE: "sent here directly, with no queue to go back to",
        NO_QUEUE: f"from {source}",
        NO_PAYLOAD: "whose large payload has been erased",
        DELAY_TOO_LONG: "due later than the destination's MaximumDelaySeconds allows",
        TOO_COSTLY: "too large for this filter to test",
    }.get(left.reason, f"because of {left.reason}")
