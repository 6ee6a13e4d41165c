"""A consumer's concurrency, leased to its pumps in shares. One item holds them all."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from rowq.engine import Engine, compare_and_swap
from rowq.pump.consumers import ITEM_TTL_S, Consumer
from rowq.store import EXPIRES, Absent, Equals, Item, Key, Table, Update

LEASES_PREFIX = "#pumps#"
# A pump keeps each running event in memory, and an event may take 6 MB.
CALLS_PER_PUMP = 32
# A pump that has not been heard of for this long is taken for dead.
LEASE_MS = 15_000
MAX_ATTEMPTS = 12
_ATTRIBUTE = "shares"


class ConcurrencyLease(NamedTuple):
    calls: int
    # Its pump starts no call after this, unless it has renewed the lease.
    expires_ms: int
    # Its calls may be running until this, even if its pump has died.
    reserved_until_ms: int
    # Whether its pump will see to a further message, so that no other is needed.
    accepting: bool = True
    # Empty until the pump has started. Lambda may deliver one start twice.
    holder: str = ""
    # The values that a later release has stored after those above.
    unknown: tuple[Any, ...] = ()

    @classmethod
    def from_values(cls, values: list[Any]) -> "ConcurrencyLease":
        known = len(cls._fields) - 1
        return cls(*values[:known])._replace(unknown=tuple(values[known:]))

    def to_values(self) -> list[Any]:
        return [*self[:-1], *self.unknown]

    def accepts_at(self, now_ms: int) -> bool:
        return self.accepting and now_ms < self.expires_ms


# By the ticket with which each pump was started, the oldest first.
Leases = dict[str, ConcurrencyLease]


def free_calls(consumer: Consumer, leases: Leases) -> int:
    return consumer.settings.max_concurrency - sum(lease.calls for lease in leases.values())


class LeaseStore:
    def __init__(self, engine: Engine, consumer: Consumer) -> None:
        self._store = engine.store
        self._clock = engine.clock
        self._key = Key(Table.QUEUES, LEASES_PREFIX + consumer.queue, consumer.function_arn)

    async def read(self) -> Leases:
        return self._unexpired(await self._store.get(self._key))

    async def change(self, edit: Callable[[Leases], Leases]) -> Leases:
        """After a lost answer, `edit` is given a leases that it has edited already."""

        async def attempt() -> Leases:
            item = await self._store.get(self._key)
            leases = self._unexpired(item)
            wanted = edit(leases)
            if wanted == leases:
                return leases
            unchanged = Equals(_ATTRIBUTE, item[_ATTRIBUTE]) if item else Absent(_ATTRIBUTE)
            values = {ticket: lease.to_values() for ticket, lease in wanted.items()}
            stored: Item = {
                _ATTRIBUTE: json.dumps(values, separators=(",", ":")),
                EXPIRES: self._clock.now_ms() // 1000 + ITEM_TTL_S,
            }
            await self._store.write(Update(self._key, stored, when=unchanged))
            return wanted

        return await compare_and_swap(
            attempt, what="the pumps' shares", max_attempts=MAX_ATTEMPTS, pause=self._store.pause
        )

    def _unexpired(self, item: Item | None) -> Leases:
        now_ms, stored = self._clock.now_ms(), json.loads(item[_ATTRIBUTE]) if item else {}
        leases = {ticket: ConcurrencyLease.from_values(lease) for ticket, lease in stored.items()}
        return {
            ticket: lease for ticket, lease in leases.items() if now_ms < lease.reserved_until_ms
        }
