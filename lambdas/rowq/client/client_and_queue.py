"""`Client` and `Queue`, and the objects that a queue returns. They refer to each other."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Unpack
from uuid import UUID

from rowq.client import messages as entries
from rowq.client import payloads, values
from rowq.client.batching import Batches
from rowq.client.cron_jobs import CronJobs
from rowq.client.errors import InvalidRequest, RowqError
from rowq.client.groups import Group, largest
from rowq.client.history import History, Moment, fixed, period_members, replay_period
from rowq.client.messages import BaseMessage, BasePeeked, Outgoing, SendOptions, Sent
from rowq.client.move_tasks import BaseMoveTask, task_options
from rowq.client.stats import COUNT_ATTRIBUTES, STATS_ATTRIBUTES, Counts, Stats
from rowq.client.tracing import traced_call
from rowq.client.transactions import Transaction
from rowq.client.transport import Members, Transport, paged
from rowq.client.values import Duration, Filter, Setting, When
from rowq.client.webhooks import Webhook
from rowq.engine import MAX_WAIT_S, State

PAGE_SIZE = 1_000

log = logging.getLogger(__name__)


class Message(BaseMessage["Queue"]):
    """A received message. Delete it when its work is done, or it will be delivered again."""


class Peeked(BasePeeked["Queue"]):
    """A message as it was when it was read. It was not leased."""


class MoveTask(BaseMoveTask["Queue"]):
    """A snapshot of a move task. Its methods return a newer snapshot."""


class Page(NamedTuple):
    """One page of `peek_page`. It may be short, or even empty, without being the last."""

    messages: list[Peeked]
    # None on the last page.
    next_token: str | None


class Client(AbstractContextManager["Client"]):
    """A connection, made by `connect`. Threads may share it, its queues and its messages."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    def __repr__(self) -> str:
        return f"Client({self.transport!r})"

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()

    def call(self, action: str, /, **members: Any) -> Members:
        """Call any action of SQS or rowq, with the API's own parameter names."""
        return traced_call(self.transport, action, members)

    def queue(self, name: str) -> "Queue":
        """Refer to a queue. This sends no request, so it does not check that the queue exists."""
        return Queue(self, name)

    def transaction(self) -> Transaction:
        """Use this in a `with` block, which commits unless it raises. It needs a direct client."""
        return Transaction(self)

    def create_queue(
        self, name: str, /, *, tags: Mapping[str, str] | None = None, **attributes: Setting
    ) -> "Queue":
        """Create the queue, unless it exists with these attributes. `NAME.fifo` is FIFO."""
        queue = self.queue(name)
        if queue.is_fifo:
            attributes.setdefault("FifoQueue", True)
        self.call(
            "CreateQueue",
            QueueName=name,
            Attributes=values.settings(attributes),
            tags=dict(tags or {}),
        )
        return queue

    def queues(self, prefix: str = "") -> Iterator["Queue"]:
        """Every queue that the caller has rights on, in order of name."""
        return _list_queues(self, "ListQueues", "QueueUrls", QueueNamePrefix=prefix)


@dataclass(frozen=True)
class Queue:
    client: Client = field(repr=False)
    name: str

    def __post_init__(self) -> None:
        # The service ignores everything before a slash, so it would act on another queue.
        if not isinstance(self.name, str) or not self.name or "/" in self.name:
            raise InvalidRequest(f"{self.name!r} is not a queue's name, such as 'jobs'.")

    @property
    def is_fifo(self) -> bool:
        return self.name.endswith(".fifo")

    @property
    def cron(self) -> CronJobs:
        return CronJobs(self)

    def call(self, action: str, /, **members: Any) -> Members:
        """Call any action that takes a QueueUrl, on this queue."""
        return self.client.call(action, QueueUrl=self.name, **members)

    def url(self) -> str:
        """Return the queue's URL, for use with other SQS clients."""
        return str(self.client.call("GetQueueUrl", QueueName=self.name)["QueueUrl"])

    def attributes(self, *names: str) -> dict[str, str]:
        """Return the named attributes, or all of them if none is named."""
        response = self.call("GetQueueAttributes", AttributeNames=list(names or ["All"]))
        return dict(response.get("Attributes", {}))

    def counts(self) -> Counts:
        found = self.attributes(*COUNT_ATTRIBUTES)
        return Counts(*(int(found[name]) for name in COUNT_ATTRIBUTES))

    def stats(self) -> Stats:
        return Stats.of(self.attributes(*STATS_ATTRIBUTES))

    def configure(self, **attributes: Setting) -> None:
        self.call("SetQueueAttributes", Attributes=values.settings(attributes))

    def pause(self) -> None:
        """Stop delivering messages. The queue still accepts new ones."""
        self.configure(Paused=True)

    def resume(self) -> None:
        self.configure(Paused=None)

    def set_group_limits(
        self,
        group: str,
        *,
        paused: bool | None = None,
        rate_limit: Mapping[str, int] | None = None,
        max_in_flight: int | None = None,
        reset: bool = False,
    ) -> None:
        """Change what is given, for one group. `reset` first gives it the queue's limits again."""
        rate = values.settings({"RateLimit": rate_limit}) if rate_limit is not None else {}
        given = values.without_none(Paused=paused, MaxInFlight=max_in_flight, Reset=reset or None)
        self.call("SetGroupLimits", MessageGroupId=group, **given, **rate)

    def group(self, group: str) -> Group:
        return Group.of(self.call("ListGroups", MessageGroupId=group)["Groups"][0])

    def groups(self, limit: int = 10) -> list[Group]:
        """The groups with the most messages, at most 100. It looks at every group."""
        members = {"QueueUrl": self.name, "MaxResults": limit}
        return largest(paged(self.client.transport, "ListGroups", "Groups", **members), limit)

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
        return Sent.of(self.call("SendMessage", **entries.send_members(Outgoing(body, **options))))

    def send_payload(self, payload: payloads.Source, **options: Unpack[SendOptions]) -> Sent:
        """Upload up to 2 GiB, and send a message that points to it. `Message.open` reads it."""
        members = entries.send_members(Outgoing("", **options))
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
        """Send messages in order, one batch at a time, and return how many were sent.

        Sending stops after the first batch with a failure. BatchError then tells what happened to
        each message.
        """
        if isinstance(messages, str | bytes | Mapping):
            raise InvalidRequest("send_many takes an iterable of messages. For one, use send.")
        batches = Batches[str | Outgoing](
            partial(self.call, "SendMessageBatch"),
            entries.send_members,
            entries.size_bytes,
            (lambda message, response: on_sent(message, Sent.of(response))) if on_sent else None,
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
        response = self.call(
            "ReceiveMessage",
            MaxNumberOfMessages=limit,
            MessageAttributeNames=["All"],
            MessageSystemAttributeNames=["All"],
            **{name: values.seconds(time) for name, time in times.items() if time is not None},
        )
        return [Message.of(self, each) for each in response.get("Messages", ())]

    def messages(
        self, *, wait: Duration | None = None, lease: Duration | None = None, batch: int = 1
    ) -> Generator[Message, None, None]:
        """Yield messages until none has arrived for `wait`, or forever if `wait` is None.

        The leases of a batch all start at once. Leaving the loop releases the messages that have
        not been yielded yet.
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
        """If some messages fail, the others are still deleted, and BatchError lists the failures.

        The other methods that take many received messages handle failures in the same way.
        """
        call = partial(
            self.call, "DeleteMessageBatch", **entries.delete_condition(latest_lease_only)
        )
        return Batches(call, entries.delete_members).run(messages)

    def release_many(
        self,
        messages: Iterable[Message],
        delay: When = 0,
        *,
        error: BaseException | str | None = None,
    ) -> int:
        call = partial(self.call, f"{entries.release_action(error)}Batch")
        return Batches(call, partial(entries.release_members, delay=delay, error=error)).run(
            messages
        )

    def defer_many(self, messages: Iterable[Message], delay: When) -> int:
        members_of = partial(entries.defer_members, delay=delay)
        return Batches(partial(self.call, "ReleaseMessageBatch"), members_of).run(messages)

    def reject_many(self, messages: Iterable[Message], reason: BaseException | str) -> int:
        members_of = partial(entries.reject_members, reason=reason)
        return Batches(partial(self.call, "ReleaseMessageBatch"), members_of).run(messages)

    def extend_many(self, messages: Iterable[Message], lease: When) -> int:
        members_of = partial(entries.extend_members, lease=lease)
        return Batches(partial(self.call, "ChangeMessageVisibilityBatch"), members_of).run(messages)

    def peek(
        self,
        *,
        state: State | str | None = None,
        filter: Filter | None = None,  # noqa: A002
        since: Moment | None = None,
        until: Moment | None = None,
        page_size: int | None = None,
    ) -> Iterator[Peeked]:
        """Yield each message once, without leasing it. `since` and `until` read the archive."""
        since, until = (None if each is None else fixed(each) for each in (since, until))
        token = None
        seen: set[int] = set()
        while True:
            messages, token = self.peek_page(
                state=state, filter=filter, since=since, until=until, limit=page_size, token=token
            )
            yield from messages if self.is_fifo else _not_yet_seen(messages, seen)
            if token is None:
                return

    def peek_page(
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
        response = self.call("PeekMessages", **members, **period)
        messages = [Peeked.of(self, each) for each in response.get("Messages", ())]
        return Page(messages, response.get("NextToken"))

    def get(self, message_id: str, *, include_archived: bool = False) -> Peeked:
        """Read one message without leasing it. Raises MessageNotFound."""
        archived = values.without_none(IncludeArchived=include_archived or None)
        return Peeked.of(self, self.call("GetMessage", MessageId=message_id, **archived)["Message"])

    def history(self, message_id: str) -> History:
        """What has happened to a message. For one that is gone, the queue needs an archive."""
        return History.of(self.call("GetMessageHistory", MessageId=message_id))

    def cancel(self, message_id: str) -> None:
        """Remove one message. Raises MessageNotFound or MessageInFlight."""
        self.call("CancelMessage", MessageId=message_id)

    def sources(self) -> Iterator["Queue"]:
        """The queues that have this one as their dead-letter queue."""
        return _list_queues(
            self.client, "ListDeadLetterSourceQueues", "queueUrls", QueueUrl=self.name
        )

    def redrive(
        self,
        *,
        to: "Queue | str | None" = None,
        per_second: int | None = None,
        ids: Iterable[str] | None = None,
        filter: Filter | None = None,  # noqa: A002
        dry_run: bool = False,
    ) -> MoveTask:
        """Start moving dead letters back to their source queues, or to the queue `to`."""
        options = task_options(ids, filter, dry_run, per_second)
        return MoveTask.start(self, _name_of(to), options)

    def replay(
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
        options = replay_period(since, until) | values.without_none(
            MaxNumberOfMessagesPerSecond=per_second, Filter=values.pattern(filter), DryRun=dry_run
        )
        return MoveTask.start(self, _name_of(to), options, "StartReplayTask")

    def move(
        self,
        to: "Queue | str",
        *,
        per_second: int | None = None,
        ids: Iterable[str] | None = None,
        filter: Filter | None = None,  # noqa: A002
        dry_run: bool = False,
    ) -> MoveTask:
        """Start moving messages that are not in flight to the queue `to`."""
        return self.redrive(to=to, per_second=per_second, ids=ids, filter=filter, dry_run=dry_run)

    def cancel_matching(
        self,
        filter: Filter | None = None,  # noqa: A002
        *,
        ids: Iterable[str] | None = None,
        dry_run: bool = False,
    ) -> MoveTask:
        """Start removing the messages that a filter or ids choose, unless they are in flight."""
        return MoveTask.start(self, None, task_options(ids, filter, dry_run), "StartCancelTask")

    def moves(self) -> list[MoveTask]:
        """The last ten move tasks out of this queue, the newest first."""
        return MoveTask.latest(self)

    def put_webhook(
        self,
        url: str,
        *,
        timeout: Duration | None = None,
        max_concurrency: int | None = None,
        headers: Mapping[str, str] | None = None,
        secret: str | None = None,
    ) -> str | None:
        """Have each message posted to `url`, and return the secret that signs the requests.

        A webhook that is put again without `secret` keeps its secret, and None is returned.
        """
        members = values.without_none(
            Url=url,
            TimeoutSeconds=None if timeout is None else values.seconds(timeout),
            MaxConcurrency=max_concurrency,
            Headers=dict(headers) if headers else None,
            Secret=secret,
        )
        return self.call("PutWebhook", **members).get("Secret")

    def webhook(self) -> Webhook | None:
        """The queue's webhook, and how delivery is going."""
        try:
            return Webhook.of(self.call("GetWebhook")["Webhook"])
        except RowqError as error:
            if error.code != "ResourceNotFound":
                raise
            return None

    def rotate_webhook_secret(
        self, *, overlap: Duration | None = None, secret: str | None = None
    ) -> str:
        """Return the new secret. The old one also signs for `overlap`, which defaults to a day."""
        overlap_s = None if overlap is None else values.seconds(overlap)
        members = values.without_none(OverlapSeconds=overlap_s, Secret=secret)
        return str(self.call("RotateWebhookSecret", **members)["Secret"])

    def delete_webhook(self) -> None:
        self.call("DeleteWebhook")

    def _next_batch(
        self, limit: int, wait: Duration | None, lease: Duration | None
    ) -> list[Message]:
        left_s = float("inf") if wait is None else values.seconds(wait)
        while True:
            leased = self.receive(limit, wait=min(left_s, MAX_WAIT_S), lease=lease)
            left_s -= MAX_WAIT_S
            if leased or left_s <= 0:
                return leased


def _name_of(queue: Queue | str | None) -> str | None:
    return queue.name if isinstance(queue, Queue) else queue


def _not_yet_seen(messages: list[Peeked], seen: set[int]) -> Iterator[Peeked]:
    """A standard queue lists a message again if it was received between two pages."""
    for message in messages:
        # An int takes half the memory of the id's text.
        if (number := UUID(message.id).int) not in seen:
            seen.add(number)
            yield message


def _list_queues(client: Client, action: str, urls: str, **members: Any) -> Iterator[Queue]:
    for url in paged(client.transport, action, urls, MaxResults=PAGE_SIZE, **members):
        yield client.queue(url.rpartition("/")[2])
