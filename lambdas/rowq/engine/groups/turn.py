"""A limited group's turn: a receiver has found its pointer due, and takes what the limits allow."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import Attempt, LeasedRow, ResponseBudget, RowSlots
from rowq.engine.groups.front import Front
from rowq.engine.groups.group import Group
from rowq.engine.groups.head import message_digest, permit_name
from rowq.engine.groups.pointer import GroupPointer
from rowq.engine.model.lease import Lease, LeaseState, LeaseTerms
from rowq.engine.standard.queue import next_leases
from rowq.engine.timeline.bodies import size_bytes
from rowq.engine.timeline.rows import Row

# Time for another process to finish moving a pointer, which takes two writes.
STRAY_POINTER_MS = 30


class Turn:
    def __init__(self, queue: QueueType, pointer: GroupPointer, group: Group) -> None:
        self.pointer = pointer
        self.group = group
        self._chosen: RowSlots = []
        # The leases to write, once the turn has been taken.
        self.leases: list[tuple[Row, dict[int, LeaseState]]] = []
        # By row id and slot, the name of each permit that has been taken.
        self.permits: dict[tuple[str, int], str] = {}
        self._queue = queue
        self._allowed = 0
        # Tokens are taken as of when they were counted, or the newest would be given out twice.
        self._allowed_at_ms = 0

    async def read(self, wanted: int, max_receives: Callable[[Row], int | None]) -> "Turn":
        group, self._max_receives = await self.group.read(), max_receives
        self._allowed_at_ms = self._queue.clock.now_ms()
        self._allowed = group.head.allowance(group.limits, self._allowed_at_ms, wanted)
        self.front = await Front(self._queue, group, max_receives).read(self._allowed)
        return self

    def choose(self, budget: ResponseBudget) -> bool:
        """Returns False if the group has a message to deliver, but the response has no room."""
        digests = set[str]()
        for row, available in self.front.available:
            slots = []
            for slot in available:
                # Two messages with one digest would share a permit, so the second one waits.
                digest = message_digest(row.identity, slot)
                is_allowed = len(digests) < self._allowed and digest not in digests
                if is_allowed and budget.take(size_bytes(row, slot)):
                    digests.add(digest)
                    slots.append(slot)
            if slots:
                self._chosen.append((row, slots))
        return bool(self._chosen or not (self._allowed and self.front.available))

    async def take(self, terms: LeaseTerms) -> bool:
        """Take tokens and permits for the chosen messages. Returns False after a lost race."""
        group, ends_ms = self.group, {}
        if not self._chosen and await self._is_being_replaced():
            return False
        self.leases = [(row, next_leases(row, slots, terms)) for row, slots in self._chosen]
        for row, leases in self.leases:
            for slot, state in leases.items():
                lease = Lease.decode(state.lease)
                self.permits[row.identity, slot] = permit_name(row.identity, slot, lease)
                ends_ms[row.identity, slot] = state.end_ms
        permits = {self.permits[message]: end_ms for message, end_ms in ends_ms.items()}
        group.grant(permits, terms.now_ms)
        group.head = replace(
            group.head,
            bucket=group.limits.take(group.head.bucket, self._allowed_at_ms, len(permits)),
            ready_ms=self.front.ready_ms(ends_ms),
        )
        return await group.end_turn()

    def leases_still_possible(
        self, row: Row, wanted: dict[int, LeaseState], terms: LeaseTerms, now_ms: int
    ) -> dict[int, LeaseState]:
        """The leases that the permits still cover, in a row that changed after it was chosen."""
        slots = [slot for slot in row.available(now_ms) if slot in wanted]
        if max_receives := self._max_receives(row):
            _, slots = row.exhausted(slots, max_receives)
        # A lease's token names its permits, both the group's and the queue's.
        terms = terms.with_tokens(Lease.decode(wanted[slot].lease).token for slot in slots)
        return {
            slot: state
            for slot, state in next_leases(row, slots, terms).items()
            if self.permits[row.identity, slot]
            == permit_name(row.identity, slot, Lease.decode(state.lease))
        }

    def unused_permits(self, attempts: Sequence[Attempt]) -> list[str]:
        """After an error the lease may have been written, so its permit is left to lapse."""
        unused = []
        for (row, slots), attempt in zip(self.leases, attempts, strict=True):
            if not isinstance(attempt, Exception):
                leased = attempt.messages if isinstance(attempt, LeasedRow) else []
                lost = slots.keys() - {message.slot for message, _ in leased}
                unused += [self.permits[row.identity, slot] for slot in sorted(lost)]
        return unused

    async def _is_being_replaced(self) -> bool:
        """If the head names another pointer, wait to see whether some process deletes this one."""
        store = self._queue.store
        if self.group.stored.pointer == self.pointer.key.sort:
            return False
        if store.traits.shared:
            await self._queue.clock.sleep(STRAY_POINTER_MS)
        return await store.get(self.pointer.key) is None
