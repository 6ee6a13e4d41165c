"""Starts and follows a move task, such as a redrive or a replay."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from rowq.client import values
from rowq.client.aio import runtime
from rowq.client.errors import InvalidRequest, from_service
from rowq.client.move_tasks import BaseMoveTask
from rowq.client.transport import Members
from rowq.client.values import Duration
from rowq.engine import MAX_LISTED, sibling_arn

if TYPE_CHECKING:
    from rowq.client.aio.queue import Queue

POLL_S = 0.5


class MoveTask(BaseMoveTask["Queue"]):
    """A snapshot of a move task. Its methods return a newer snapshot."""

    @classmethod
    async def start(
        cls,
        source: "Queue",
        to: "Queue | str | None",
        options: Members,
        action: str = "StartSelectiveMoveTask",
    ) -> Self:
        arn = await source.arn()
        destination = None if to is None else values.name_of(to)
        if destination is not None:
            options = options | {"DestinationArn": sibling_arn(arn, destination)}
        try:
            started = await source.client.call(action, SourceArn=arn, **options)
        except InvalidRequest as error:
            # SQS uses a different error code for a missing queue that is named by its ARN.
            if error.code == "ResourceNotFound" and "DestinationArn" in str(error):
                raise from_service("QueueDoesNotExist", "", destination) from None
            raise
        return await cls._read(source, started["TaskHandle"])

    @classmethod
    async def latest(cls, source: "Queue") -> list[Self]:
        response = await source.client.call(
            "ListMessageMoveTasks", SourceArn=await source.arn(), MaxResults=MAX_LISTED
        )
        return [cls.of(source, entry) for entry in response.get("Results", ())]

    @classmethod
    async def _read(cls, source: "Queue", handle: str) -> Self:
        response = await source.client.call("GetMessageMoveTask", TaskHandle=handle)
        return cls.of(source, response["Task"] | {"TaskHandle": handle})

    async def refresh(self) -> Self:
        if self.handle:
            return await self._read(self.source, self.handle)
        latest = await self.latest(self.source)
        return next((each for each in latest if each.started_at == self.started_at), self)

    async def wait(
        self,
        timeout: Duration | None = None,
        *,
        on_progress: Callable[[Self], object] = lambda _: None,
    ) -> Self:
        """Wait until the task is `done` or `timeout` has passed, and return its latest state."""
        deadline = math.inf if timeout is None else time.monotonic() + values.seconds(timeout)
        while True:
            on_progress(task := await self.refresh())
            if task.done or time.monotonic() >= deadline:
                return task
            await runtime.sleep(POLL_S)

    async def cancel(self) -> Self:
        """Stop the task. Messages that it has already moved are not moved back."""
        if self.handle is None:
            raise InvalidRequest(f"The task is {self.status}, so it cannot be cancelled.")
        await self.source.client.call("CancelMessageMoveTask", TaskHandle=self.handle)
        return await self.refresh()
