"""One queue: its settings, its messages and its move tasks."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack
from uuid import UUID

from rowq.client import messages as wire
from rowq.client import move_tasks, payloads, values
from rowq.client.batching import Batches
from rowq.client.errors import InvalidRequest, RowqError
from rowq.client.messages import Message, Outgoing, Page, Peeked, Sent
from rowq.client.move_tasks import MoveTask
from rowq.client.transport import Members
from rowq.client.values import Duration, Filter, Setting, Value, When
from rowq.engine import MAX_WAIT_S, Attribute, State

if TYPE_CHECKING:
    from rowq.client.client import Client

PAGE_SIZE = 1_000

_COUNTS = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]
_AGE = "ApproximateAgeOfOldestMessage"
STATS_ATTRIBUTES = (*_COUNTS, _AGE, "Paused")

log = logging.getLogger(__name__)


class SendOptions(TypedDict, total=False):
    attributes: Mapping[str, Value | Attribute] | None
    delay: When | None
    group_id: str | None
    deduplication_id: str | None
    priority: int | None


class Counts(NamedTuple):
    available: int
    in_flight: int
    delayed: int


class Stats(NamedTuple):
    available: int
    in_flight: int
    delayed: int
    oldest_age: timedelta
    paused: bool

    @classmethod
    def of(cls, attributes: Mapping[str, str]) -> "Stats":
        available, in_flight, delayed = (int(attributes[name]) for name in _COUNTS)
        oldest_age = timedelta(seconds=int(attributes[_AGE]))
        return cls(available, in_flight, delayed, oldest_age, attributes["Paused"] == "true")


@dataclass(frozen=True)
class Queue:
    client: "Client" = field(repr=False)
    name: str

    def __post_init__(self) -> None:
        # The service would read only what follows a slash, and so act on another queue.
        if not isinstance(self.name, str) or not self.name or "/" in self.name:
            raise InvalidRequest(f"{self.name!r} is not a queue's name, such as 'jobs'.")

    @property
    def is_fifo(self) -> bool:
        return self.name.endswith(".fifo")

    def call(self, action: str, /, **members: Any) -> Members:
        """Make any action that takes a QueueUrl, on this queue."""
        return self.client.call(action, QueueUrl=self.name, **members)

    def url(self) -> str:
        """What other SQS clients know the queue by."""
        return str(self.client.call("GetQueueUrl", QueueName=self.name)["QueueUrl"])

    def attributes(self, *names: str) -> dict[str, str]:
        """Those that are named, or all of them."""
        answer = self.call("GetQueueAttributes", AttributeNames=list(names or ["All"]))
        return dict(answer.get("Attributes", {}))

    def counts(self) -> Counts:
        found = self.attributes(*_COUNTS)
        return Counts(*(int(found[name]) for name in _COUNTS))

    def stats(self) -> Stats:
        return Stats.of(self.attributes(*STATS_ATTRIBUTES))

    def configure(self, **attributes: Setting) -> None:
        self.call("SetQueueAttributes", Attributes=values.settings(attributes))

    def pause(self) -> None:
        """Go on accepting messages, and deliver none."""
        self.configure(Paused=True)

    def resume(self) -> None:
        self.configure(Paused=None)

    def tags(self) -> dict[str, str]:
        return dict(self.call("ListQueueTags").get("Tags", {}))

    def tag(self, tags: Mapping[str, str]) -> None:
        self.call("TagQueue", Tags=dict(tags))

    def untag(self, *keys: str) -> None:
        self.call("UntagQueue", TagKeys=list(keys))

    def purge(self) -> None:
        """Delete every message."""
        self.call("PurgeQueue")

    def delete(self) -> None:
        """Delete the queue itself, with its messages."""
        self.call("DeleteQueue")

    def send(self, body: str, **options: Unpack[SendOptions]) -> Sent:
        return Sent.of(self.call("SendMessage", **wire.send_members(Outgoing(body, **options))))

    def send_payload(self, payload: payloads.Source, **options: Unpack[SendOptions]) -> Sent:
        """Upload up to 2 GiB, and send a message that points to it. `Message.open` reads it."""
        members = wire.send_members(Outgoing("", **options))
        upload = payloads.upload(self, payload)
        members["MessageBody"] = upload["MessageBody"]
        members.setdefault("MessageAttributes", {}).update(upload["MessageAttributes"])
        return Sent.of(self.call("SendMessage", **members))

    def send_many(
        self,
        messages: Iterable[str | Outgoing],
        *,
        on_sent: Callable[[Any, Sent], object] | None = None,
    ) -> int:
        """Send in order, holding one batch at a time. Returns how many were sent.

        The first batch with a failure is the last: BatchError says what became of each message.
        """
        if isinstance(messages, str | bytes | Mapping):
            raise InvalidRequest("send_many takes an iterable of messages. For one, use send.")
        batches = Batches[str | Outgoing](
            self._batch("SendMessageBatch"),
            wire.send_members,
            wire.size_bytes,
            (lambda message, answer: on_sent(message, Sent.of(answer))) if on_sent else None,
            stop_at_failure=True,
        )
        return batches.run(messages)

    def receive(
        self, limit: int = 1, *, wait: Duration | None = None, lease: When | None = None
    ) -> list[Message]:
        """Lease up to `limit` messages (at most 10), waiting up to 20 seconds for the first.

        `wait` and `lease` default to the queue's own settings.
        """
        times = {"WaitTimeSeconds": wait, "VisibilityTimeout": lease}
        answer = self.call(
            "ReceiveMessage",
            MaxNumberOfMessages=limit,
            MessageAttributeNames=["All"],
            MessageSystemAttributeNames=["All"],
            **{name: values.seconds(time) for name, time in times.items() if time is not None},
        )
        return [Message.of(self, each) for each in answer.get("Messages", ())]

    def messages(
        self, *, wait: Duration | None = None, lease: Duration | None = None, batch: int = 1
    ) -> Generator[Message, None, None]:
        """Yield messages until none has come for `wait`, or without it, for ever.

        The leases of a batch all start at once. Leaving the loop releases those not yet yielded.
        """
        while leased := deque(self._next_batch(batch, wait, lease)):
            try:
                while leased:
                    yield leased.popleft()
            finally:
                try:
                    self.release_many(leased)
                except RowqError as error:
                    # Raising here would hide the error that may have ended the caller's loop.
                    log.warning(
                        "Unread messages of %s stay hidden until their leases end: %s",
                        self.name,
                        error,
                    )

    def delete_many(self, messages: Iterable[Message], *, latest_lease_only: bool = False) -> int:
        """As with the next two, a refusal does not stop the others. BatchError lists them all."""
        call = self._batch("DeleteMessageBatch", **wire.delete_condition(latest_lease_only))
        return Batches(call, wire.delete_members).run(messages)

    def release_many(self, messages: Iterable[Message], delay: When = 0) -> int:
        members_of = partial(wire.release_members, delay=delay)
        return Batches(self._batch("ChangeMessageVisibilityBatch"), members_of).run(messages)

    def extend_many(self, messages: Iterable[Message], lease: When) -> int:
        members_of = partial(wire.extend_members, lease=lease)
        return Batches(self._batch("ChangeMessageVisibilityBatch"), members_of).run(messages)

    def peek(
        self,
        *,
        state: State | str | None = None,
        filter: Filter | None = None,  # noqa: A002
        page_size: int | None = None,
    ) -> Iterator[Peeked]:
        """Look at the messages, a page at a time, without leasing any. Each comes once."""
        token = None
        seen: set[int] = set()
        while True:
            messages, token = self.peek_page(
                state=state, filter=filter, limit=page_size, token=token
            )
            yield from messages if self.is_fifo else _not_yet_seen(messages, seen)
            if token is None:
                return

    def peek_page(
        self,
        *,
        state: State | str | None = None,
        filter: Filter | None = None,  # noqa: A002
        limit: int | None = None,
        token: str | None = None,
    ) -> Page:
        members = values.present(
            State=state and str(state),
            Filter=values.pattern(filter),
            MaxResults=limit,
            NextToken=token,
        )
        answer = self.call("PeekMessages", **members)
        messages = [Peeked.of(self, each) for each in answer.get("Messages", ())]
        return Page(messages, answer.get("NextToken"))

    def get(self, message_id: str) -> Peeked:
        """Look at one message. Raises MessageNotFound."""
        return Peeked.of(self, self.call("GetMessage", MessageId=message_id)["Message"])

    def cancel(self, message_id: str) -> None:
        """Remove one message. Raises MessageNotFound or MessageInFlight."""
        self.call("CancelMessage", MessageId=message_id)

    def sources(self) -> Iterator["Queue"]:
        """The queues that have this one as their dead-letter queue."""
        return listed(self.client, "ListDeadLetterSourceQueues", "queueUrls", QueueUrl=self.name)

    def redrive(
        self,
        *,
        to: "Queue | str | None" = None,
        per_second: int | None = None,
        ids: Iterable[str] | None = None,
        filter: Filter | None = None,  # noqa: A002
        dry_run: bool = False,
    ) -> MoveTask:
        """Start moving dead letters back to where each came from, or `to` one queue."""
        if isinstance(ids, str):
            raise InvalidRequest("`ids` takes a list of message ids, not one str.")
        order = values.present(
            MaxNumberOfMessagesPerSecond=per_second,
            MessageIds=None if ids is None else list(ids),
            Filter=values.pattern(filter),
            DryRun=dry_run,
        )
        return move_tasks.start(self, to.name if isinstance(to, Queue) else to, order)

    def moves(self) -> list[MoveTask]:
        """The last ten move tasks out of this queue, the newest first."""
        return move_tasks.latest(self)

    def _batch(self, action: str, **members: Any) -> Callable[[list[Members]], Members]:
        return lambda entries: self.call(action, Entries=entries, **members)

    def _next_batch(
        self, limit: int, wait: Duration | None, lease: Duration | None
    ) -> list[Message]:
        left_s = float("inf") if wait is None else values.seconds(wait)
        while True:
            leased = self.receive(limit, wait=min(left_s, MAX_WAIT_S), lease=lease)
            left_s -= MAX_WAIT_S
            if leased or left_s <= 0:
                return leased


def _not_yet_seen(messages: list[Peeked], seen: set[int]) -> Iterator[Peeked]:
    """A standard queue lists a message again if it was received between two pages."""
    for message in messages:
        # A number takes half the memory of the id's text.
        if (number := UUID(message.id).int) not in seen:
            seen.add(number)
            yield message


def paged(client: "Client", action: str, member: str, **members: Any) -> Iterator[Any]:
    """What the list `member` holds, in every page of an action's answer."""
    while True:
        page = client.call(action, **members)
        yield from page.get(member, ())
        if not page.get("NextToken"):
            return
        members["NextToken"] = page["NextToken"]


def listed(client: "Client", action: str, urls: str, **members: Any) -> Iterator[Queue]:
    for url in paged(client, action, urls, MaxResults=PAGE_SIZE, **members):
        yield client.queue(url.rpartition("/")[2])
