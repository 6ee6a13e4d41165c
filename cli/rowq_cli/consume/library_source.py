"""The pump's source of messages, implemented with the client library."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rowq.client import Message, Queue
from rowq.client.errors import Unavailable
from rowq.client.transport import Members
from rowq.engine import Delivery, TryAgain
from rowq.pump.interfaces import log_stale

T = TypeVar("T")

log = logging.getLogger(__name__)

# The long poll is short, because a stopping pump waits for it to finish.
WAIT_S = 2


class LibrarySource:
    def __init__(self, queue: Queue) -> None:
        """Read the queue's settings. Later changes to them are not noticed."""
        attributes = queue.attributes("QueueArn", "VisibilityTimeout")
        self.arn = attributes["QueueArn"]
        self._visibility_s = int(attributes["VisibilityTimeout"])
        self._queue = queue

    async def visibility_s(self) -> int:
        return self._visibility_s

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        def receive() -> list[Message]:
            return self._queue.receive(limit, wait=WAIT_S if may_wait else 0, lease=lease_s)

        return [
            Delivery(m.id, m.receipt_handle, m.body, m.typed_attributes, m.system_attributes)
            for m in await _in_thread(receive)
        ]

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> None:
        entries = _entries(handles)
        deleted = await self._call("DeleteMessageBatch", "deleted", entries, LatestLeaseOnly=True)
        if filtered and deleted:
            log.warning("Deleted %d messages that matched no filter.", deleted)

    async def change_visibility(
        self, handles: Sequence[str], after_s: int, *, counted: bool
    ) -> None:
        """`counted` is ignored, because SQS's protocol cannot lower a receive count."""
        entries = _entries(handles, VisibilityTimeout=after_s)
        await self._call("ChangeMessageVisibilityBatch", "released", entries)

    def report(self, activity: str, error: Exception) -> None:
        log.error("Could not %s: %s", activity, error)

    async def _call(self, action: str, verb: str, entries: list[Members], **members: Any) -> int:
        """Returns how many entries succeeded."""
        response = await _in_thread(lambda: self._queue.call(action, Entries=entries, **members))
        failed = response.get("Failed", [])
        log_stale(self._queue.name, verb, [each["Code"] for each in failed])
        return len(entries) - len(failed)


def _entries(handles: Sequence[str], **members: Any) -> list[Members]:
    return [
        {"Id": str(index), "ReceiptHandle": handle, **members}
        for index, handle in enumerate(handles)
    ]


async def _in_thread(call: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(call)
    except Unavailable as error:
        raise TryAgain(str(error)) from error
