"""The pump's source of messages, implemented with the client library."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from rowq.client import Message, Queue
from rowq.client.errors import Refused, Unavailable
from rowq.client.transport import Members
from rowq.engine import Delivery, Release, TryAgain
from rowq.pump.interfaces import Codes

T = TypeVar("T")

log = logging.getLogger(__name__)

# The long poll is short, because a stopping pump waits for it to finish.
WAIT_S = 2
# The queue's attributes are read again once they are this old.
REFRESH_S = 10
CAPS = ("MaxInFlight", "GroupMaxInFlight")


class LibrarySource:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._read_attributes()
        self.arn = self._attributes["QueueArn"]

    def _read_attributes(self) -> None:
        self._attributes, self._read_s = self._queue.attributes(), time.monotonic()

    def _has(self, *names: str) -> bool:
        return any(self._attributes.get(name) for name in names)

    async def visibility_s(self) -> int:
        """Each batch starts with this call, so it also keeps the queue's limits up to date."""
        if time.monotonic() - self._read_s >= REFRESH_S:
            await _in_thread(self._read_attributes)
        return int(self._attributes["VisibilityTimeout"])

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        # Short polls would miss part of a rate. A long poll wakes when the limit allows more.
        wait_s = WAIT_S if may_wait else int(self._has("RateLimit", "GroupRateLimit"))

        def receive() -> list[Message]:
            return self._queue.receive(limit, wait=wait_s, lease=lease_s)

        return [
            Delivery(m.id, m.receipt_handle, m.body, m.typed_attributes, m.system_attributes)
            for m in await _in_thread(receive)
        ]

    async def is_at_cap(self, group_id: str | None) -> bool:
        def held_back_by() -> Iterator[str]:
            if self._has("MaxInFlight"):
                yield from self._queue.attributes("HeldBackBy")["HeldBackBy"].split(",")
            # One group can have a cap of its own under either limit.
            if group_id and self._has("GroupMaxInFlight", "GroupRateLimit"):
                # The queue refuses this once its group limits have been removed.
                with suppress(Refused):
                    yield from self._queue.group(group_id).held_back_by

        return await _in_thread(lambda: any(name in CAPS for name in held_back_by()))

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> Codes:
        entries = [{"ReceiptHandle": handle} for handle in handles]
        codes = await self._call("DeleteMessageBatch", entries, LatestLeaseOnly=True)
        if filtered and None in codes:
            log.warning("Deleted %d messages that matched no filter.", codes.count(None))
        return codes

    async def release(self, releases: Sequence[Release]) -> Codes:
        try:
            return await self._call("ReleaseMessageBatch", [*map(_release_entry, releases)])
        # rowq 0.1.0 lacks the action, and a queue's policy may allow only SQS's own.
        except Refused as error:
            log.warning(
                "These messages get a plain retry, which records no error and spends a receive, "
                "because the service refused ReleaseMessage. Upgrade it, or allow that action: %s",
                error,
            )
            return await self._change_visibility((r.receipt_handle, r.delay_s) for r in releases)

    async def extend(self, handles: Sequence[str], lease_s: int) -> Codes:
        return await self._change_visibility((handle, lease_s) for handle in handles)

    async def _change_visibility(self, changes: Iterable[tuple[str, int]]) -> Codes:
        entries = [{"ReceiptHandle": each, "VisibilityTimeout": time_s} for each, time_s in changes]
        return await self._call("ChangeMessageVisibilityBatch", entries)

    def report(self, activity: str, error: Exception) -> None:
        log.error("Could not %s: %s", activity, error)

    async def _call(self, action: str, entries: Sequence[Members], **members: Any) -> Codes:
        numbered = [{"Id": str(index), **entry} for index, entry in enumerate(entries)]
        response = await _in_thread(lambda: self._queue.call(action, Entries=numbered, **members))
        codes = {each["Id"]: each["Code"] for each in response.get("Failed", [])}
        return [codes.get(entry["Id"]) for entry in numbered]


def _release_entry(release: Release) -> Members:
    return {
        "ReceiptHandle": release.receipt_handle,
        "Outcome": release.outcome.value,
        "Error": release.error or "",
        "DelaySeconds": release.delay_s,
    }


async def _in_thread(call: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(call)
    except Unavailable as error:
        raise TryAgain(str(error)) from error
