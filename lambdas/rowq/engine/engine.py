"""The engine's facade: every operation on queues, over any store."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from random import Random

from rowq.engine.archive.reader import Period
from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.clock import Clock, SystemClock
from rowq.engine.base.errors import QueueError
from rowq.engine.core.context import EngineContext
from rowq.engine.core.long_poll import OnDisconnect
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.cron.service import CronJobs
from rowq.engine.cron.target import Targets
from rowq.engine.erasure.service import Erasure
from rowq.engine.fifo.queue import FifoQueue
from rowq.engine.groups.queue import GroupedQueue
from rowq.engine.groups.set_limits import OverrideChange, set_group_limits
from rowq.engine.groups.settings import check_can_limit_groups, reschedule_groups
from rowq.engine.groups.status import GroupPage, is_group_at_cap, list_groups, reached_group_limits
from rowq.engine.history.follow import Follower, History, MayRead
from rowq.engine.history.lookup import get_live_or_archived, peek_archive
from rowq.engine.limits.limiter import Limiter
from rowq.engine.model import attributes
from rowq.engine.model.messages import Delivery, Outgoing, Peeked, Release, Sent, State
from rowq.engine.model.patterns import Pattern
from rowq.engine.model.queue import Queue
from rowq.engine.operations.cancel import cancel_message
from rowq.engine.operations.change_visibility import change_visibility
from rowq.engine.operations.delete import delete
from rowq.engine.operations.get_message import get_message
from rowq.engine.operations.maintenance.service import Maintenance
from rowq.engine.operations.next_due import next_available_ms
from rowq.engine.operations.peek import Page, peek
from rowq.engine.operations.receive import Receiver
from rowq.engine.operations.release import release
from rowq.engine.operations.retention_check import would_expire
from rowq.engine.operations.send import send
from rowq.engine.operations.transact import prepare_transaction
from rowq.engine.standard.queue import StandardQueue
from rowq.engine.tasks.service import MoveTasks
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.counts import Counts
from rowq.engine.topics.notification import Publication
from rowq.engine.topics.service import Topics
from rowq.engine.topics.topic import topic_target
from rowq.store import Action, Store

_COUNTS = (
    "ApproximateNumberOfMessages",
    "ApproximateNumberOfMessagesNotVisible",
    "ApproximateNumberOfMessagesDelayed",
)
# In seconds. SQS has it only as a metric, so `All` leaves it out.
_AGE = "ApproximateAgeOfOldestMessage"
# The limits that keep available messages waiting, separated by commas. `All` leaves it out too.
_HELD_BACK_BY = "HeldBackBy"


class Engine:
    """An error of the whole call is raised. An error of one entry is returned in its place."""

    def __init__(
        self,
        store: Store,
        *,
        clock: Clock | None = None,
        rng: Random | None = None,
        stream_counts: bool = False,
        cooldowns: bool = True,
        drops_erased: bool = False,
        on_background_error: Callable[[], None] | None = None,
    ) -> None:
        """With `stream_counts`, the tables' streams feed the counters. Otherwise the engine does.

        Without `cooldowns`, a queue can be purged again, or re-created, at once.

        With `drops_erased`, a receive drops a message whose body is not in the bucket, as after a
        restore of the tables. It is for a process that cannot have been given the wrong bucket.
        """
        self.errors = BackgroundErrors(on_background_error)
        self.clock = clock or SystemClock()
        self._context = context = EngineContext(
            store,
            self.clock,
            rng or Random(),
            self.errors,
            stream_counts=stream_counts,
            cooldowns=cooldowns,
            drops_erased=drops_erased,
            open_queue=self._open,
        )
        self._limiter = Limiter(self.clock)
        self._receiver = Receiver(context, self._open, self._limiter)
        self.store = context.store
        self.moves = MoveTasks(context, self._open)
        self.topics = Topics(context, self._open)
        self.cron = CronJobs(context, Targets(context, self._open, self.topics))
        self.erasure = Erasure(context, self._open)
        self.maintenance = Maintenance(context, self._open)

    async def create_queue(
        self, name: str, attributes: Mapping[str, str], tags: Mapping[str, str]
    ) -> None:
        await self._context.lifecycle.create(name, attributes, tags)

    async def queue(self, name: str) -> Queue:
        return await self._context.queues.get(name)

    def cached_queue(self, name: str) -> Queue | None:
        return self._context.queues.cached(name)

    async def list_queues(self, prefix: str, *, after: str, limit: int) -> list[str]:
        return await self._context.index.names(prefix=prefix, after=after, limit=limit)

    async def list_sources(self, name: str, *, after: str, limit: int) -> list[str]:
        """The queues that have this one as their dead-letter queue."""
        await self.queue(name)
        return await self._context.index.sources_of(name, after=after, limit=limit)

    async def counts(self, name: str) -> Counts:
        return await self._open(await self.queue(name)).count()

    async def held_back_by(self, queue: Queue, counts: Counts) -> list[str]:
        """The names of the limits that keep the queue's available messages waiting."""
        if not counts.visible:
            return []
        opened = self._open(queue)
        return await self._limiter.reached(opened) + await reached_group_limits(opened)

    async def is_at_cap(self, name: str, group_id: str | None) -> bool:
        """Whether the queue or the group has no place left. It costs far less than a count."""
        queue = self._open(await self.queue(name))
        if queue.record.max_in_flight and "MaxInFlight" in await self._limiter.reached(queue):
            return True
        return group_id is not None and await is_group_at_cap(queue, group_id)

    async def get_attributes(
        self, name: str, names: Collection[str], *, arn: str
    ) -> dict[str, str]:
        queue = await self._context.queues.fresh(name)
        in_all = {
            **queue.attributes,
            "QueueArn": arn,
            "CreatedTimestamp": str(queue.created_ms // 1000),
            "LastModifiedTimestamp": str(queue.modified_ms // 1000),
        }
        counted = {*_COUNTS, _AGE, _HELD_BACK_BY, "All"}
        attributes.check_readable(names, also=counted | in_all.keys())
        readable = dict(attributes.IMPLIED)
        if not counted.isdisjoint(names):
            counts = await self._open(queue).count()
            in_all.update(zip(_COUNTS, map(str, counts[:3]), strict=True))
            readable[_AGE] = str(counts.age_s(self.clock.now_ms()))
            if _HELD_BACK_BY in names:
                readable[_HELD_BACK_BY] = ",".join(await self.held_back_by(queue, counts))
        readable |= in_all
        asked = {each: readable[each] for each in names if each in readable}
        return in_all | asked if "All" in names else asked

    async def set_attributes(self, name: str, attributes: Mapping[str, str]) -> None:
        await self.edit_attributes(name, lambda _: attributes)

    async def edit_attributes(
        self, name: str, choose: Callable[[Queue], Mapping[str, str]]
    ) -> None:
        """Set the attributes that `choose` gives for the queue as it is.

        `choose` is called again if another writer changes the queue first.
        """
        queue = self._open(await self._context.queues.fresh(name))
        await check_can_limit_groups(queue, changes := choose(queue.record))
        await self._context.lifecycle.configure(name, choose)
        await reschedule_groups(queue, changes, self._context.cleanup_requests)
        self._context.long_polls.notify(name)

    async def set_group_limits(
        self,
        name: str,
        group_id: str,
        *,
        paused: bool | None = None,
        rate: str | None = None,
        max_in_flight: int | None = None,
        reset: bool = False,
    ) -> None:
        change = OverrideChange(paused, rate, max_in_flight, reset)
        queues, lifecycle = self._context.queues, self._context.lifecycle
        await set_group_limits(queues, lifecycle, self._open, name, group_id, change)

    async def list_groups(
        self, name: str, *, group_id: str | None = None, limit: int = 10, token: str | None = None
    ) -> GroupPage:
        queue = self._open(await self.queue(name))
        return await list_groups(queue, self._limiter, group_id=group_id, limit=limit, token=token)

    async def tags(self, name: str) -> Mapping[str, str]:
        return (await self._context.queues.fresh(name)).tags

    async def tag(self, name: str, tags: Mapping[str, str]) -> None:
        await self._context.lifecycle.edit_tags(name, lambda current: {**current, **tags})

    async def untag(self, name: str, keys: Collection[str]) -> None:
        await self._context.lifecycle.edit_tags(
            name, lambda current: {key: value for key, value in current.items() if key not in keys}
        )

    async def would_expire(self, name: str, changes: Mapping[str, str]) -> bool:
        """Whether setting these valid attributes would make any message expire at once."""
        record = await self._context.queues.find(name)
        return record is not None and await would_expire(self._open(record), changes)

    async def purge(self, name: str) -> None:
        await self._context.lifecycle.purge(name)

    async def delete_queue(self, name: str) -> None:
        await self._context.lifecycle.delete(name)
        self._context.long_polls.notify(name)

    async def send(
        self, name: str, messages: Sequence[Outgoing], *, sender_id: str
    ) -> list[Sent | QueueError]:
        return await send(self._context.lifecycle, self._open, name, messages, sender_id)

    async def receive(
        self,
        name: str,
        *,
        limit: int = 1,
        visibility_s: int | None = None,
        wait_s: int | None = None,
        attempt_id: str | None = None,
        on_disconnect: OnDisconnect | None = None,
    ) -> list[Delivery]:
        return await self._receiver.receive(
            name, limit, visibility_s, wait_s, attempt_id, on_disconnect
        )

    async def next_available_ms(self, name: str, *, within_ms: int) -> int | None:
        """When a receive is next worth making, if within that time. It writes nothing."""
        return await next_available_ms(self._open(await self.queue(name)), self._limiter, within_ms)

    async def delete(
        self, name: str, handles: Sequence[str], *, latest_lease_only: bool = False
    ) -> list[QueueError | None]:
        """With `latest_lease_only`, a message that was received again is kept: `LeaseLost`."""
        queue = self._open(await self._context.lifecycle.in_use(name))
        return await delete(queue, handles, latest_lease_only=latest_lease_only)

    async def change_visibility(
        self, name: str, changes: Sequence[tuple[str, int]]
    ) -> list[QueueError | None]:
        queue = self._open(await self._context.lifecycle.in_use(name))
        results = await change_visibility(queue, changes)
        queue.notify_long_polls()
        return results

    async def release(self, name: str, releases: Sequence[Release]) -> list[QueueError | None]:
        """Give messages back, to be retried, deferred or dead-lettered. It is safe to repeat."""
        queue = self._open(await self._context.lifecycle.in_use(name))
        results = await release(queue, self._context.erasure_candidates, releases)
        queue.notify_long_polls()
        return results

    async def transact(
        self,
        *,
        sends: Mapping[str, Sequence[Outgoing]],
        deletes: Mapping[str, Sequence[str]],
        writes: Sequence[Action],
        sender_id: str,
        publishes: Mapping[str, Sequence[Publication]] | None = None,
    ) -> dict[str, list[Sent]]:
        """Send and delete by queue, publish by topic, and make the caller's writes: all or none.

        The results are by queue, and by each topic's `topic_target`.
        Raises `LeaseLost` if a handle's lease is not its message's last, and `OwnWriteRefused`.
        """
        lifecycle, queues = self._context.lifecycle, {}
        for name in {**sends, **deletes}:
            record = await lifecycle.ready_for_sends(name)
            queues[name] = self._open(
                await lifecycle.ready_for_tenants(record, sends.get(name, ()))
            )
        add_to_queues = await prepare_transaction(queues, sends, deletes, sender_id)

        async def build(transaction: Transaction) -> dict[str, list[Sent]]:
            results = await add_to_queues(transaction)
            for name, publications in (publishes or {}).items():
                results[topic_target(name)] = await self.topics.append(
                    transaction, await self.topics.cached(name), publications, sender_id=sender_id
                )
            return results

        return await atomically(self._context, build, writes)

    async def peek(
        self,
        name: str,
        *,
        state: State | None = None,
        pattern: str | None = None,
        limit: int = 10,
        token: str | None = None,
        period: Period | None = None,
    ) -> Page:
        """A period applies only to the state ARCHIVED, which reads the archive."""
        parsed = None if pattern is None else Pattern.parse(pattern, of_stored=True)
        queue = self._open(await self.queue(name))
        if state is State.ARCHIVED:
            return await peek_archive(queue, period or Period(), parsed, limit=limit, token=token)
        return await peek(queue, state, parsed, limit=limit, token=token)

    async def get_message(self, name: str, message_id: str, *, or_archived: bool = False) -> Peeked:
        get = get_live_or_archived if or_archived else get_message
        return await get(self._open(await self.queue(name)), message_id)

    async def history(self, name: str, message_id: str, may_read: MayRead | None = None) -> History:
        """`may_read` says into which other queues the message may be followed."""
        queue = self._open(await self.queue(name))
        return await Follower(self._context.queues, queue, may_read).history(message_id)

    async def cancel_message(self, name: str, message_id: str) -> None:
        await cancel_message(self._open(await self.queue(name)), message_id)

    async def count_changes(self, changes: Iterable[Change]) -> None:
        """Update the counters from a batch of stream records."""
        self._context.counters.tally_changes(changes)
        await self._context.counters.flush()

    async def flush_counters(self) -> None:
        await self._context.counters.flush()

    async def run_maintenance(self) -> None:
        """Write the counters and drop expired items. A server calls this about once a second."""
        await self._context.counters.flush()
        await self.store.once.expire(self.clock.now_ms() // 1000)

    def skip_cooldowns(self) -> None:
        self._context.lifecycle.cooldowns = False

    def stop_waiting(self) -> None:
        """Make every long poll, now and later, return at once."""
        self._context.long_polls.stop()

    def _open(self, record: Queue) -> QueueType:
        if record.is_fifo:
            return FifoQueue(self._context, record)
        return (GroupedQueue if record.has_group_lanes else StandardQueue)(self._context, record)
