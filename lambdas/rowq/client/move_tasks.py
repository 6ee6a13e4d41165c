"""A move task's options and its state, and their forms in the API."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, Self, TypeVar

from rowq.client import values
from rowq.client.errors import InvalidRequest
from rowq.client.transport import Members
from rowq.client.values import Filter
from rowq.engine import Kind, Left, Status, queue_name_in_arn

Q = TypeVar("Q")


@dataclass(frozen=True)
class BaseMoveTask(Generic[Q]):
    """The fields of a `MoveTask`."""

    source: Q
    # None if each message goes back to the queue that it came from.
    destination: str | None
    status: Status
    moved: int
    # An estimate of how many messages there were to examine when the task started.
    to_move: int
    # Equal to `moved`, except in a dry run, where it counts the messages that would have moved.
    selected: int
    dry_run: bool
    per_second: int | None
    failure: str | None
    started_at: datetime
    # In a list of tasks, only the running one has a handle.
    handle: str | None = field(repr=False)
    # The messages that it could not move, by reason.
    left: tuple[Left, ...] = ()
    kind: Kind = Kind.REDRIVE

    @classmethod
    def of(cls, source: Q, entry: Members) -> Self:
        moved: int = entry["ApproximateNumberOfMessagesMoved"]
        return cls(
            source,
            queue_name_in_arn(entry["DestinationArn"]) if "DestinationArn" in entry else None,
            Status(entry["Status"]),
            moved,
            entry["ApproximateNumberOfMessagesToMove"],
            entry.get("ApproximateNumberOfMessagesSelected", moved),
            entry.get("DryRun", False),
            entry.get("MaxNumberOfMessagesPerSecond"),
            entry.get("FailureReason"),
            values.from_epoch_ms(entry["StartedTimestamp"]),
            entry.get("TaskHandle"),
            tuple(
                Left(each["Reason"], each.get("QueueName"), each["Count"])
                for each in entry.get("MessagesLeft", ())
            ),
            Kind(entry.get("Kind", Kind.REDRIVE)),
        )

    @property
    def done(self) -> bool:
        return self.status not in (Status.RUNNING, Status.CANCELLING)


def task_options(
    ids: Iterable[str] | None, pattern: Filter | None, per_second: int | None, *, dry_run: bool
) -> Members:
    if isinstance(ids, str):
        raise InvalidRequest("`ids` takes a list of message ids, not one str.")
    return values.without_none(
        MaxNumberOfMessagesPerSecond=per_second,
        MessageIds=None if ids is None else list(ids),
        Filter=values.pattern(pattern),
        DryRun=dry_run,
    )
