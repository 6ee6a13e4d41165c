"""A move task, which takes messages out of a dead-letter queue."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from rowq.client import values
from rowq.client.errors import InvalidRequest, from_service
from rowq.client.transport import Members
from rowq.client.values import Duration
from rowq.engine import MAX_LISTED, Left, Status, queue_name_in_arn, sibling_arn

if TYPE_CHECKING:
    from rowq.client.queue import Queue

POLL_S = 0.5


@dataclass(frozen=True)
class MoveTask:
    """A task as it was when it was read. Its methods return it as it is afterwards."""

    source: "Queue"
    # None if each message goes back to the queue that it came from.
    destination: str | None
    status: Status
    moved: int
    # How many there were to look at when it started, as an estimate.
    to_move: int
    # The same as `moved`, but in a dry run how many would have been.
    selected: int
    dry_run: bool
    per_second: int | None
    failure: str | None
    started_at: datetime
    # A list of tasks gives one only for the task that is running.
    handle: str | None = field(repr=False)
    # The messages that it could not move, by reason.
    left: tuple[Left, ...] = ()

    @classmethod
    def of(cls, source: "Queue", entry: Members) -> "MoveTask":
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
            values.moment(entry["StartedTimestamp"]),
            entry.get("TaskHandle"),
            tuple(
                Left(each["Reason"], each.get("QueueName"), each["Count"])
                for each in entry.get("MessagesLeft", ())
            ),
        )

    @property
    def done(self) -> bool:
        return self.status not in (Status.RUNNING, Status.CANCELLING)

    def refresh(self) -> "MoveTask":
        if self.handle:
            return _read(self.source, self.handle)
        same = (each for each in latest(self.source) if each.started_at == self.started_at)
        return next(same, self)

    def wait(
        self,
        timeout: Duration | None = None,
        *,
        on_progress: Callable[["MoveTask"], object] = lambda _: None,
    ) -> "MoveTask":
        """Wait until it is `done`, which it need not be if `timeout` comes first."""
        deadline = math.inf if timeout is None else time.monotonic() + values.seconds(timeout)
        while True:
            on_progress(task := self.refresh())
            if task.done or time.monotonic() >= deadline:
                return task
            time.sleep(POLL_S)

    def cancel(self) -> "MoveTask":
        """What has been moved stays moved."""
        if self.handle is None:
            raise InvalidRequest(f"The task is {self.status}, so it cannot be cancelled.")
        self.source.client.call("CancelMessageMoveTask", TaskHandle=self.handle)
        return self.refresh()


def start(source: "Queue", destination: str | None, order: Members) -> MoveTask:
    arn = _arn(source)
    if destination is not None:
        order = order | {"DestinationArn": sibling_arn(arn, destination)}
    try:
        started = source.client.call("StartSelectiveMoveTask", SourceArn=arn, **order)
    except InvalidRequest as error:
        # SQS has another code for a missing queue that is named by its ARN.
        if error.code == "ResourceNotFound" and "DestinationArn" in str(error):
            raise from_service("QueueDoesNotExist", "", destination) from None
        raise
    return _read(source, started["TaskHandle"])


def latest(source: "Queue") -> list[MoveTask]:
    answer = source.client.call(
        "ListMessageMoveTasks", SourceArn=_arn(source), MaxResults=MAX_LISTED
    )
    return [MoveTask.of(source, entry) for entry in answer.get("Results", ())]


def _read(source: "Queue", handle: str) -> MoveTask:
    entry = source.client.call("GetMessageMoveTask", TaskHandle=handle)["Task"]
    return MoveTask.of(source, entry | {"TaskHandle": handle})


def _arn(queue: "Queue") -> str:
    return queue.attributes("QueueArn")["QueueArn"]
