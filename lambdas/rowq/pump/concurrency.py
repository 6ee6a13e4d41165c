"""Enforcing a consumer's `max_concurrency` across pumps.

Each pump leases a part of the limit. One item in the queues table holds all of a consumer's leases.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from rowq.engine import Engine, compare_and_swap
from rowq.pump.consumers import ITEM_TTL_S, Consumer
from rowq.store import EXPIRES, Absent, Equals, Item, Key, Table, Update

LEASES_PREFIX = "#pumps#"
# A pump that has not renewed its lease for this long is presumed dead.
LEASE_MS = 15_000
MAX_ATTEMPTS = 12
_ATTRIBUTE = "shares"


class ConcurrencyLease(NamedTuple):
    calls: int
    # The pump starts no call after this time, unless it renews the lease.
    expires_ms: int
    # The calls count toward the limit until this time, as they may outlive a pump that has died.
    reserved_until_ms: int
    # Whether the pump can take more messages, so that no other pump is needed.
    accepting: bool = True
    # A random id that the pump sets when it starts, because Lambda may deliver one request twice.
    holder: str = ""
    # Values that a later release has stored after those above, which must be written back.
    unknown: tuple[Any, ...] = ()

    @classmethod
    def from_values(cls, values: list[Any]) -> "ConcurrencyLease":
        known = len(cls._fields) - 1
        return cls(*values[:known])._replace(unknown=tuple(values[known:]))

    def to_values(self) -> list[Any]:
        return [*self[:-1], *self.unknown]

    def accepts_at(self, now_ms: int) -> bool:
        return self.accepting and now_ms < self.expires_ms


# The key is the ticket with which each pump was started. The oldest lease comes first.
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
        """Apply `edit` atomically. It must be idempotent, as a retry may apply it twice."""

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
            attempt,
            what="the pumps' concurrency leases",
            max_attempts=MAX_ATTEMPTS,
            pause=self._store.pause,
        )

    def _unexpired(self, item: Item | None) -> Leases:
        now_ms, stored = self._clock.now_ms(), json.loads(item[_ATTRIBUTE]) if item else {}
        leases = {ticket: ConcurrencyLease.from_values(lease) for ticket, lease in stored.items()}
        return {
            ticket: lease for ticket, lease in leases.items() if now_ms < lease.reserved_until_ms
        }
