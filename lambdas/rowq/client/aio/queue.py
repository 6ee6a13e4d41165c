"""`Queue`, with what it does to messages. The rest of it is in `queue_settings`."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Unpack
from uuid import UUID

from rowq.client import messages as entries
from rowq.client import payloads, values
from rowq.client.aio import runtime
from rowq.client.aio.batching import Batches
from rowq.client.aio.message import Message, Peeked, mark_finished
from rowq.client.aio.move_tasks import MoveTask
from rowq.client.aio.paging import queue_names
from rowq.client.aio.plain_release import release_plainly
from rowq.client.aio.queue_settings import QueueSettings
from rowq.client.aio.unread import Unread
from rowq.client.errors import InvalidRequest
from rowq.client.history import History, Moment, fixed, period_members, replay_period
from rowq.client.messages import Outgoing, SendOptions, Sent
from rowq.client.move_tasks import task_options
from rowq.client.transport import Members
from rowq.client.values import Body, Duration, Filter, When
from rowq.engine import MAX_WAIT_S, State


class Page(NamedTuple):
    """One page of `peek_page`. It may be short, or even empty, without being the last."""

    messages: list[Peeked]
    # None on the last page.
    next_token: str | None


class Queue(QueueSettings):
    """Made by `Client.queue` or `Client.create_queue`."""

    async def send(self, body: Body, **options: Unpack[SendOptions]) -> Sent:
        """Send a str as it is, or a dict or a dataclass as JSON."""
        members = entries.send_members(Outgoing(body, **options))
        return Sent.of(await self.call("SendMessage", **members))

    async def send_payload(self, payload: payloads.Source, **options: Unpack[SendOptions]) -> Sent:
        """Upload up to 2 GiB, and send a message that points to it. `Message.open` reads it."""
        members = entries.send_members(Outgoing("", **options))
        upload = await runtime.in_thread(payloads.Upload, payload)
        try:
            link = await self.call("CreatePayloadUpload", **upload.members)
            await runtime.in_thread(upload.put, link)
        finally:
            await runtime.in_thread(upload.close)
        members["MessageBody"] = link["MessageBody"]
        members.setdefault("MessageAttributes", {}).update(link["MessageAttributes"])
        return Sent.of(await self.call("SendMessage", **members))

    async def send_many(
        self,
        messages: runtime.Items[Body | Outgoing],
        *,
        on_sent: Callable[[Any, Sent], object] | None = None,
    ) -> int:
        """Send messages in order, one batch at a time, and return how many were sent.

        Sending stops after the first batch with a failure. BatchError then tells what happened to
        each message.
        """
        if isinstance(messages, str | bytes | Mapping):
            raise InvalidRequest("send_many takes an iterable of messages. For one, use send.")
        batches = Batches[Body | Outgoing](
            partial(self.call, "SendMessageBatch"),
            entries.send_members,
            entries.size_bytes,
            (lambda message, response: on_sent(message, Sent.of(response))) if on_sent else None,
            stop_at_failure=True,
        )
        return await batches.run(messages)

    async def receive(
        self, limit: int = 1, *, wait: Duration | None = None, lease: When | None = None
    ) -> list[Message]:
        """Lease up to `limit` messages (at most 10), waiting up to 20 seconds for the first.

        `wait` and `lease` default to the queue's own settings.
        """
        times = {"WaitTimeSeconds": wait, "VisibilityTimeout": lease}
        response = await self.call(
            "ReceiveMessage",
            MaxNumberOfMessages=limit,
            MessageAttributeNames=["All"],
            MessageSystemAttributeNames=["All"],
            **{name: values.seconds(time) for name, time in times.items() if time is not None},
        )
        return [Message.of(self, each) for each in response.get("Messages", ())]

    async def messages(
        self, *, wait: Duration | None = None, lease: Duration | None = None, batch: int = 1
    ) -> AsyncGenerator[Message, None]:
        """Yield messages until none has arrived for `wait`, or forever if `wait` is None.

        The leases of a batch all start at once. Leaving the loop releases the messages that have
        not been yielded yet.
        """
        self.client._unread.add(unread := Unread())
        try:
            while leased := await self._next_batch(batch, wait, lease):
                unread.messages.extend(leased)
                while unread.messages:
                    yield unread.messages.popleft()
        finally:
            await unread.release()
            self.client._unread.discard(unread)

    async def delete_many(
        self, messages: Iterable[Message], *, latest_lease_only: bool = False
    ) -> int:
        """If some messages fail, the others are still deleted, and BatchError lists the failures.

        The other methods that take many received messages handle failures in the same way.
        """
        condition = entries.delete_condition(latest_lease_only)
        return await self._finish("DeleteMessage", messages, entries.delete_members, **condition)

    async def release_many(
        self,
        messages: Iterable[Message],
        delay: When = 0,
        *,
        error: BaseException | str | None = None,
    ) -> int:
        members_of = partial(entries.release_members, delay=delay, error=error)
        if error is not None:
            return await self._finish("ReleaseMessage", messages, members_of)
        call = partial(release_plainly, self, "ReleaseMessageBatch")
        return await Batches(call, members_of, before_each=mark_finished).run(messages)

    async def defer_many(self, messages: Iterable[Message], delay: When) -> int:
        members_of = partial(entries.defer_members, delay=delay)
        return await self._finish("ReleaseMessage", messages, members_of)

    async def reject_many(self, messages: Iterable[Message], reason: BaseException | str) -> int:
        members_of = partial(entries.reject_members, reason=reason)
        return await self._finish("ReleaseMessage", messages, members_of)

    async def extend_many(self, messages: Iterable[Message], lease: When) -> int:
        call = partial(self.call, "ChangeMessageVisibilityBatch")
        return await Batches(call, partial(entries.extend_members, lease=lease)).run(messages)

    async def peek(
        self,
        *,
        state: State | str | None = None,
        filter: Filter | None = None,  # noqa: A002
        since: Moment | None = None,
        until: Moment | None = None,
        page_size: int | None = None,
    ) -> AsyncIterator[Peeked]:
        """Yield each message once, without leasing it. `since` and `until` read the archive."""
        since, until = (None if each is None else fixed(each) for each in (since, until))
        token = None
        seen: set[int] = set()
        while True:
            messages, token = await self.peek_page(
                state=state, filter=filter, since=since, until=until, limit=page_size, token=token
            )
            for message in messages if self.is_fifo else _not_yet_seen(messages, seen):
                yield message
            if token is None:
                return

    async def peek_page(
        self,
        *,
        state: State | str | None = None,
        filter: Filter | None = None,  # noqa: A002
        since: Moment | None = None,
        until: Moment | None = None,
        limit: int | None = None,
        token: str | None = None,
    ) -> Page:
        if period := period_members(since, until):
            state = state or State.ARCHIVED
        members = values.without_none(
            State=state and str(state),
            Filter=values.pattern(filter),
            MaxResults=limit,
            NextToken=token,
        )
        response = await self.call("PeekMessages", **members, **period)
        messages = [Peeked.of(self, each) for each in response.get("Messages", ())]
        return Page(messages, response.get("NextToken"))

    async def get(self, message_id: str, *, include_archived: bool = False) -> Peeked:
        """Read one message without leasing it. Raises MessageNotFound."""
        archived = values.without_none(IncludeArchived=include_archived or None)
        response = await self.call("GetMessage", MessageId=message_id, **archived)
        return Peeked.of(self, response["Message"])

    async def history(self, message_id: str) -> History:
        """What has happened to a message. For one that is gone, the queue needs an archive."""
        return History.of(await self.call("GetMessageHistory", MessageId=message_id))

    async def cancel(self, message_id: str) -> None:
        """Remove one message. Raises MessageNotFound or MessageInFlight."""
        await self.call("CancelMessage", MessageId=message_id)

    async def sources(self) -> AsyncIterator["Queue"]:
        """The queues that have this one as their dead-letter queue."""
        async for name in queue_names(self.call, "ListDeadLetterSourceQueues", "queueUrls"):
            yield self.client.queue(name)

    async def redrive(
        self,
        *,
        to: "Queue | str | None" = None,
        per_second: int | None = None,
        ids: Iterable[str] | None = None,
        filter: Filter | None = None,  # noqa: A002
        dry_run: bool = False,
    ) -> MoveTask:
        """Start moving dead letters back to their source queues, or to the queue `to`."""
        options = task_options(ids, filter, per_second, dry_run=dry_run)
        return await MoveTask.start(self, to, options)

    async def replay(
        self,
        *,
        since: Moment,
        until: Moment | None = None,
        to: "Queue | str | None" = None,
        per_second: int | None = None,
        filter: Filter | None = None,  # noqa: A002
        dry_run: bool = False,
    ) -> MoveTask:
        """Start sending copies of a period's archived messages to this queue, or to `to`."""
        options = task_options(None, filter, per_second, dry_run=dry_run)
        period = replay_period(since, until)
        return await MoveTask.start(self, to, options | period, "StartReplayTask")

    async def move(
        self,
        to: "Queue | str",
        *,
        per_second: int | None = None,
        ids: Iterable[str] | None = None,
        filter: Filter | None = None,  # noqa: A002
        dry_run: bool = False,
    ) -> MoveTask:
        """Start moving messages that are not in flight to the queue `to`."""
        options = task_options(ids, filter, per_second, dry_run=dry_run)
        return await MoveTask.start(self, to, options)

    async def cancel_matching(
        self,
        filter: Filter | None = None,  # noqa: A002
        *,
        ids: Iterable[str] | None = None,
        dry_run: bool = False,
    ) -> MoveTask:
        """Start removing the messages that a filter or ids choose, unless they are in flight."""
        options = task_options(ids, filter, None, dry_run=dry_run)
        return await MoveTask.start(self, None, options, "StartCancelTask")

    async def moves(self) -> list[MoveTask]:
        """The last ten move tasks out of this queue, the newest first."""
        return await MoveTask.latest(self)

    async def _next_batch(
        self, limit: int, wait: Duration | None, lease: Duration | None
    ) -> list[Message]:
        left_s = float("inf") if wait is None else values.seconds(wait)
        while True:
            leased = await self.receive(limit, wait=min(left_s, MAX_WAIT_S), lease=lease)
            left_s -= MAX_WAIT_S
            if leased or left_s <= 0:
                return leased

    async def _finish(
        self,
        action: str,
        messages: Iterable[Message],
        members_of: Callable[[Message], Members],
        **members: Any,
    ) -> int:
        """End these deliveries with the batch form of the action."""
        call = partial(self.call, f"{action}Batch", **members)
        return await Batches(call, members_of, before_each=mark_finished).run(messages)


def _not_yet_seen(messages: list[Peeked], seen: set[int]) -> Iterator[Peeked]:
    """A standard queue lists a message again if it was received between two pages."""
    for message in messages:
        # An int takes half the memory of the id's text.
        if (number := UUID(message.id).int) not in seen:
            seen.add(number)
            yield message
