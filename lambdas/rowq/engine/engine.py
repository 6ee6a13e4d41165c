"""The operations on queues, over any store."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import aclosing
from random import Random

from rowq.engine import (
    attributes,
    browsing,
    fifo,
    foresight,
    listings,
    posting,
    settling,
    standard,
    validation,
)
from rowq.engine.background_errors import BackgroundErrors
from rowq.engine.clock import Clock, SystemClock
from rowq.engine.erasure.service import Erasure
from rowq.engine.errors import QueueError
from rowq.engine.fifo import attempts
from rowq.engine.kinds import Kind, Room, Wish
from rowq.engine.maintenance.service import Maintenance
from rowq.engine.messages import Delivery, Outgoing, Peeked, Sent, State
from rowq.engine.moves.service import Moves
from rowq.engine.parts import Parts
from rowq.engine.patterns import Pattern
from rowq.engine.polling import HungUp, Look
from rowq.engine.queue import Queue
from rowq.engine.receiving import Receiver
from rowq.engine.timeline.census import Counts
from rowq.engine.timeline.counters import Change
from rowq.store import Action, Store

_COUNTS = (
    "ApproximateNumberOfMessages",
    "ApproximateNumberOfMessagesNotVisible",
    "ApproximateNumberOfMessagesDelayed",
)
# In seconds. SQS has it only as a metric, so `All` leaves it out.
_AGE = "ApproximateAgeOfOldestMessage"


def kind_of(name: str) -> Kind:
    return fifo if name.endswith(".fifo") else standard


class Engine:
    """A refusal of the whole call is raised. One entry's refusal is returned in its place."""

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
        """Unless the visibility table's stream feeds `count`, the engine counts its own writes.

        Without `cooldowns`, a queue can be purged again, or re-created, at once.

        With `drops_erased`, a receive drops a message whose body is not in the bucket, as after a
        restore of the tables. It is for a process that cannot have been given the wrong bucket.
        """
        self.errors = BackgroundErrors(on_background_error)
        self.clock = clock or SystemClock()
        self._parts = parts = Parts(
            store,
            self.clock,
            rng or Random(),
            self.errors,
            stream_counts=stream_counts,
            cooldowns=cooldowns,
        )
        parts.drops_erased = drops_erased
        self._receiver = Receiver(parts)
        self.store = parts.store
        self.moves = Moves(parts, kind_of)
        self.erasure = Erasure(parts, kind_of)
        self.maintenance = Maintenance(parts, kind_of)

    async def create_queue(
        self, name: str, attributes: Mapping[str, str], tags: Mapping[str, str]
    ) -> None:
        await self._parts.lifecycle.create(name, attributes, tags)

    async def queue(self, name: str) -> Queue:
        return await self._parts.records.get(name)

    def cached_queue(self, name: str) -> Queue | None:
        return self._parts.records.cached(name)

    async def list_queues(self, prefix: str, *, after: str, limit: int) -> list[str]:
        return await listings.names(
            self.store,
            listings.ALL_QUEUES,
            self.clock.now_ms(),
            prefix=prefix,
            after=after,
            limit=limit,
        )

    async def list_sources(self, name: str, *, after: str, limit: int) -> list[str]:
        """The queues that have this one as their dead-letter queue."""
        sources = listings.sources_of((await self.queue(name)).name)
        return await listings.names(
            self.store, sources, self.clock.now_ms(), after=after, limit=limit
        )

    async def counts(self, name: str) -> Counts:
        return await kind_of(name).count(self._parts, await self.queue(name))

    async def get_attributes(
        self, name: str, names: Collection[str], *, arn: str
    ) -> dict[str, str]:
        queue = await self._parts.records.fresh(name)
        usual = {
            **queue.attributes,
            "QueueArn": arn,
            "CreatedTimestamp": str(queue.created_ms // 1000),
            "LastModifiedTimestamp": str(queue.modified_ms // 1000),
        }
        counted = {*_COUNTS, _AGE, "All"}
        attributes.check_readable(names, also=counted | usual.keys())
        by_name = dict(attributes.IMPLIED)
        if not counted.isdisjoint(names):
            counts = await kind_of(name).count(self._parts, queue)
            usual.update(zip(_COUNTS, map(str, counts[:3]), strict=True))
            by_name[_AGE] = str(counts.age_s(self.clock.now_ms()))
        by_name |= usual
        asked = {each: by_name[each] for each in names if each in by_name}
        return usual | asked if "All" in names else asked

    async def set_attributes(self, name: str, attributes: Mapping[str, str]) -> None:
        await self.edit_attributes(name, lambda _: attributes)

    async def edit_attributes(
        self, name: str, choose: Callable[[Queue], Mapping[str, str]]
    ) -> None:
        """Set the attributes that `choose` gives for the queue as it is. It may be called again."""
        await self._parts.lifecycle.configure(name, choose)
        self._parts.polls.ring(name)

    async def tags(self, name: str) -> Mapping[str, str]:
        return (await self._parts.records.fresh(name)).tags

    async def tag(self, name: str, tags: Mapping[str, str]) -> None:
        await self._parts.lifecycle.edit_tags(name, lambda current: {**current, **tags})

    async def untag(self, name: str, keys: Collection[str]) -> None:
        await self._parts.lifecycle.edit_tags(
            name, lambda current: {key: value for key, value in current.items() if key not in keys}
        )

    async def purge(self, name: str) -> None:
        await self._parts.lifecycle.purge(name)

    async def delete_queue(self, name: str) -> None:
        await self._parts.lifecycle.delete(name)
        self._parts.polls.ring(name)

    async def send(
        self, name: str, messages: Sequence[Outgoing], *, sender_id: str
    ) -> list[Sent | QueueError]:
        return await posting.send(self._parts, kind_of(name), name, messages, sender_id)

    async def receive(
        self,
        name: str,
        *,
        limit: int = 1,
        visibility_s: int | None = None,
        wait_s: int | None = None,
        attempt_id: str | None = None,
        hung_up: HungUp | None = None,
    ) -> list[Delivery]:
        parts, kind = self._parts, kind_of(name)
        validation.check_receive(limit, visibility_s, wait_s)
        validation.check_identifier("ReceiveRequestAttemptId", attempt_id)
        queue = await parts.lifecycle.in_use(name)
        lease_s = queue.visibility_s if visibility_s is None else visibility_s
        wait_s = queue.wait_s if wait_s is None else wait_s
        attempt_id = attempt_id if queue.is_fifo and not queue.is_paused else None

        async def look(until_ms: int) -> Look:
            current = await parts.lifecycle.in_use(name)
            return await self._receiver.look(kind, Wish(current, Room(limit), lease_s, until_ms))

        deliveries = await attempts.repeat(parts, queue, attempt_id, lease_s) if attempt_id else []
        if not deliveries and wait_s:
            deliveries = await parts.polls.wait(name, wait_s, look, hung_up)
        elif not deliveries:
            wish = Wish(queue, Room(limit), lease_s, until_ms=0)
            deliveries = (await self._receiver.look(kind, wish)).deliveries
        if attempt_id and deliveries:
            # The messages are leased, so a failure here must not keep them from the receiver.
            handles = [delivery.receipt_handle for delivery in deliveries]
            remembering = attempts.remember(parts, queue, attempt_id, handles)
            await self.errors.attempt(name, "record a receive attempt", remembering)
        return deliveries

    async def next_available_ms(self, name: str, *, within_ms: int) -> int | None:
        """When a receive is next worth making, if within that time. It writes nothing."""
        queue = await self.queue(name)
        return await foresight.next_available_ms(self._parts, kind_of(name), queue, within_ms)

    async def delete(
        self, name: str, handles: Sequence[str], *, latest_lease_only: bool = False
    ) -> list[QueueError | None]:
        """With `latest_lease_only`, a message that was received again is kept: `LeaseLost`."""
        queue = await self._parts.lifecycle.in_use(name)
        return await settling.delete(
            self._parts, kind_of(name), queue, handles, latest_lease_only=latest_lease_only
        )

    async def change_visibility(
        self, name: str, changes: Sequence[tuple[str, int]], *, counted: bool = True
    ) -> list[QueueError | None]:
        """Unless `counted`, the delivery is taken back: it costs no receive and no backoff."""
        parts = self._parts
        queue = await parts.lifecycle.in_use(name)
        results = await settling.change_visibility(
            parts, kind_of(name), queue, changes, counted=counted
        )
        parts.polls.ring(name)
        return results

    async def transact(
        self,
        *,
        sends: Mapping[str, Sequence[Outgoing]],
        deletes: Mapping[str, Sequence[str]],
        writes: Sequence[Action],
        sender_id: str,
    ) -> dict[str, list[Sent]]:
        """Send and delete, by queue, and make the caller's own writes: all of it or none.

        Raises `LeaseLost` if a handle's lease is not its message's last, and `OwnWriteRefused`.
        """
        return await posting.transact(self._parts, kind_of, sends, deletes, writes, sender_id)

    async def peek(
        self,
        name: str,
        *,
        state: State | None = None,
        pattern: str | None = None,
        limit: int = 10,
        token: str | None = None,
    ) -> browsing.Page:
        selection = browsing.Selection(state, None if pattern is None else Pattern.parse(pattern))
        return await browsing.peek(
            self._parts, kind_of(name), await self.queue(name), selection, limit=limit, token=token
        )

    async def holds_older_than(self, name: str, age_s: int) -> bool:
        """Whether any message, in any state, has used up that much of its retention."""
        queue, cutoff_ms = await self.queue(name), self.clock.now_ms() - age_s * 1000
        async with aclosing(kind_of(name).walk(self._parts, queue, None)) as stops:
            async for _, found in stops:
                if found and found.holder.aged_ms <= cutoff_ms:
                    return True
        return False

    async def get_message(self, name: str, message_id: str) -> Peeked:
        return await browsing.get(self._parts, kind_of(name), await self.queue(name), message_id)

    async def cancel_message(self, name: str, message_id: str) -> None:
        await browsing.cancel(self._parts, kind_of(name), await self.queue(name), message_id)

    async def count(self, changes: Iterable[Change]) -> None:
        self._parts.counters.tally_changes(changes)
        await self._parts.counters.flush()

    async def upkeep(self) -> None:
        """For a server to call about once a second, and before it stops."""
        await self._parts.counters.flush()
        await self.store.once.expire(self.clock.now_ms() // 1000)

    def skip_cooldowns(self) -> None:
        self._parts.lifecycle.cooldowns = False

    def stop_waiting(self) -> None:
        """Make every long poll, now and later, answer with what it has."""
        self._parts.polls.stop()
