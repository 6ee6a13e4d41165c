"""Why a move task leaves a message where it is, and how many it has left."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rowq.engine.tasks.task import Left

# The first two are SQS's own values of FailureReason.
NO_QUEUE = "AWS.SimpleQueueService.NonExistentQueue"
NO_SOURCE = "CouldNotDetermineMessageSource"
TOO_COSTLY = "FilterTooCostly"
DELAY_TOO_LONG = "DelayTooLong"
NO_ARCHIVE = "ArchiveTurnedOff"
NO_PAYLOAD = "PayloadErased"

# The task's item is written at every step, so it must stay small.
MAX_NAMED_QUEUES = 20


class Cause(NamedTuple):
    reason: str
    queue: str | None = None


def added(left: Iterable[Left], causes: Iterable[Cause]) -> tuple[Left, ...]:
    """The counts, in the order in which their causes were first met, with one more for each."""
    counts = Counter({Cause(each.reason, each.queue): each.messages for each in left})
    for cause in causes:
        is_full = sum(known.queue is not None for known in counts) >= MAX_NAMED_QUEUES
        counts[Cause(cause.reason) if is_full and cause not in counts else cause] += 1
    return tuple(Left(*cause, messages) for cause, messages in counts.items())
