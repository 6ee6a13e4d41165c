"""Starts and follows a move task, such as a redrive or a replay."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, Self

from rowq.client import values
from rowq.client.errors import InvalidRequest, from_service
from rowq.client.handles import Q, QueueHandle
from rowq.client.transport import Members
from rowq.client.values import Duration, Filter
from rowq.engine import MAX_LISTED, Kind, Left, Status, queue_name_in_arn, sibling_arn

POLL_S = 0.5


@dataclass(frozen=True)
class BaseMoveTask(Generic[Q]):
    """Implements `rowq.MoveTask`."""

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

    @classmethod
    def start(
        cls,
        source: Q,
        destination: str | None,
        options: Members,
        action: str = "StartSelectiveMoveTask",
    ) -> Self:
        arn = _arn(source)
        if destination is not None:
            options = options | {"DestinationArn": sibling_arn(arn, destination)}
        try:
            started = source.client.call(action, SourceArn=arn, **options)
        except InvalidRequest as error:
            # SQS uses a different error code for a missing queue that is named by its ARN.
            if error.code == "ResourceNotFound" and "DestinationArn" in str(error):
                raise from_service("QueueDoesNotExist", "", destination) from None
            raise
        return cls._read(source, started["TaskHandle"])

    @classmethod
    def latest(cls, source: Q) -> list[Self]:
        response = source.client.call(
            "ListMessageMoveTasks", SourceArn=_arn(source), MaxResults=MAX_LISTED
        )
        return [cls.of(source, entry) for entry in response.get("Results", ())]

    @classmethod
    def _read(cls, source: Q, handle: str) -> Self:
        entry = source.client.call("GetMessageMoveTask", TaskHandle=handle)["Task"]
        return cls.of(source, entry | {"TaskHandle": handle})

    @property
    def done(self) -> bool:
        return self.status not in (Status.RUNNING, Status.CANCELLING)

    def refresh(self) -> Self:
        if self.handle:
            return self._read(self.source, self.handle)
        same = (each for each in self.latest(self.source) if each.started_at == self.started_at)
        return next(same, self)

    def wait(
        self,
        timeout: Duration | None = None,
        *,
        on_progress: Callable[[Self], object] = lambda _: None,
    ) -> Self:
        """Wait until the task is `done` or `timeout` has passed, and return its latest state."""
        deadline = math.inf if timeout is None else time.monotonic() + values.seconds(timeout)
        while True:
            on_progress(task := self.refresh())
            if task.done or time.monotonic() >= deadline:
                return task
            time.sleep(POLL_S)

    def cancel(self) -> Self:
        """Stop the task. Messages that it has already moved are not moved back."""
        if self.handle is None:
            raise InvalidRequest(f"The task is {self.status}, so it cannot be cancelled.")
        self.source.client.call("CancelMessageMoveTask", TaskHandle=self.handle)
        return self.refresh()


def task_options(
    ids: Iterable[str] | None, pattern: Filter | None, dry_run: bool, per_second: int | None = None
) -> Members:
    if isinstance(ids, str):
        raise InvalidRequest("`ids` takes a list of message ids, not one str.")
    return values.without_none(
        MaxNumberOfMessagesPerSecond=per_second,
        MessageIds=None if ids is None else list(ids),
        Filter=values.pattern(pattern),
        DryRun=dry_run,
    )


def _arn(queue: QueueHandle) -> str:
    return queue.attributes("QueueArn")["QueueArn"]
