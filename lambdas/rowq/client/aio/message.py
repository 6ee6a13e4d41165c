"""Received and peeked messages, with the requests that they can make."""

import json
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any

from rowq.client import messages, payloads
from rowq.client.aio import runtime
from rowq.client.aio.plain_release import release_plainly
from rowq.client.messages import BaseMessage, BasePeeked, StoredMessage
from rowq.client.values import When
from rowq.store.payloads import Payload, Pointer

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

    from rowq.client.aio.queue import Queue


class _Readable(StoredMessage["Queue"]):
    queue: "Queue"

    async def open(self, *, s3: "S3Client | None" = None) -> runtime.Stream:
        """Stream the large payload, or the body if there is none. Call this before `delete`.

        If `s3` is given, that client reads the object that the body points to.
        """
        return runtime.as_stream(await self._download(s3))

    async def json(self) -> Any:
        """The body or its large payload, parsed."""
        if Pointer.in_body(self.body) is None:
            return json.loads(self.body)
        return await runtime.in_thread(payloads.load_json, await self._download(None))

    async def _download(self, s3: "S3Client | None") -> IO[bytes]:
        if s3 is not None or Payload.in_body(self.body) is None:
            return await runtime.in_thread(payloads.open_without_link, self.body, s3)
        link = await self.queue.call("GetPayload", MessageId=self.id)
        return await runtime.in_thread(payloads.download, self.body, link["Url"])


class Peeked(BasePeeked["Queue"], _Readable):
    """A message as it was when it was read. It was not leased."""


@dataclass(eq=False)
class Message(BaseMessage["Queue"], _Readable):
    """A received message. Delete it when its work is done, or it will be delivered again."""

    # The heartbeat holds this while it renews the lease, so a renewal cannot undo a release.
    lock: runtime.Lock = field(default_factory=runtime.Lock, repr=False)

    async def delete(self, *, latest_lease_only: bool = False) -> None:
        """Delete the message.

        With `latest_lease_only`, raise LeaseLost instead if the message has been received again.
        """
        await mark_finished(self)
        condition = messages.delete_condition(latest_lease_only)
        await self.queue.call("DeleteMessage", **messages.delete_members(self), **condition)

    async def release(self, delay: When = 0, *, error: BaseException | str | None = None) -> None:
        """Give the message back, to be delivered again after `delay`. `error` is recorded."""
        await mark_finished(self)
        members = messages.release_members(self, delay, error)
        if error is None:
            await release_plainly(self.queue, "ReleaseMessage", **members)
        else:
            await self.queue.call("ReleaseMessage", **members)

    async def defer(self, delay: When) -> None:
        """Give the message back for `delay`, without counting this delivery as a failure."""
        await mark_finished(self)
        await self.queue.call("ReleaseMessage", **messages.defer_members(self, delay))

    async def reject(self, reason: BaseException | str) -> None:
        """Move the message to the dead-letter queue. Raises InvalidRequest if there is none."""
        await mark_finished(self)
        await self.queue.call("ReleaseMessage", **messages.reject_members(self, reason))

    async def extend(self, lease: When) -> None:
        """Make the lease end `lease` from now."""
        await self.queue.call("ChangeMessageVisibility", **messages.extend_members(self, lease))


async def mark_finished(message: Message) -> bool:
    """Stop a worker from renewing or deleting a message. Return False if it was already marked."""
    # The mark comes first, so that it holds even if the wait for a renewal is cancelled.
    was_finished, message.finished = message.finished, True
    async with message.lock:
        return not was_finished
