"""A consumer's concurrency, leased to its pumps in shares. One item holds them all."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from rowq.engine import Engine, compare_and_swap
from rowq.pump.consumers import KEPT_S, Consumer
from rowq.store import EXPIRES, Absent, Equals, Item, Key, Table, Update

PUMPS = "#pumps#"
# A pump keeps each running event in memory, and an event may take 6 MB.
CALLS_PER_PUMP = 32
# A pump that has not been heard of for this long is taken for dead.
ALIVE_MS = 15_000
MAX_ATTEMPTS = 12
_SHARES = "shares"


class Share(NamedTuple):
    calls: int
    # Its pump starts no call after this, unless it has renewed the share.
    alive_ms: int
    # Its calls may be running until this, even if its pump has died.
    held_ms: int
    # Whether its pump will see to a further message, so that no other is needed.
    listening: bool = True
    # Empty until the pump has started. Lambda may deliver one start twice.
    holder: str = ""
    # The values that a later release has stored after those above.
    unknown: tuple[Any, ...] = ()

    @classmethod
    def from_values(cls, values: list[Any]) -> "Share":
        known = len(cls._fields) - 1
        return cls(*values[:known])._replace(unknown=tuple(values[known:]))

    def to_values(self) -> list[Any]:
        return [*self[:-1], *self.unknown]

    def listens_at(self, now_ms: int) -> bool:
        return self.listening and now_ms < self.alive_ms


# By the ticket with which each pump was started, the oldest first.
Ledger = dict[str, Share]


def free_calls(consumer: Consumer, ledger: Ledger) -> int:
    return consumer.settings.max_concurrency - sum(share.calls for share in ledger.values())


class Shares:
    def __init__(self, engine: Engine, consumer: Consumer) -> None:
        self._store = engine.store
        self._clock = engine.clock
        self._key = Key(Table.QUEUES, PUMPS + consumer.queue, consumer.function_arn)

    async def read(self) -> Ledger:
        return self._still_held(await self._store.get(self._key))

    async def change(self, edit: Callable[[Ledger], Ledger]) -> Ledger:
        """After a lost answer, `edit` is given a ledger that it has edited already."""

        async def attempt() -> Ledger:
            item = await self._store.get(self._key)
            ledger = self._still_held(item)
            wanted = edit(ledger)
            if wanted == ledger:
                return ledger
            unchanged = Equals(_SHARES, item[_SHARES]) if item else Absent(_SHARES)
            values = {ticket: share.to_values() for ticket, share in wanted.items()}
            stored: Item = {
                _SHARES: json.dumps(values, separators=(",", ":")),
                EXPIRES: self._clock.now_ms() // 1000 + KEPT_S,
            }
            await self._store.write(Update(self._key, stored, when=unchanged))
            return wanted

        return await compare_and_swap(
            attempt, what="the pumps' shares", max_attempts=MAX_ATTEMPTS, pause=self._store.pause
        )

    def _still_held(self, item: Item | None) -> Ledger:
        now_ms, stored = self._clock.now_ms(), json.loads(item[_SHARES]) if item else {}
        shares = {ticket: Share.from_values(share) for ticket, share in stored.items()}
        return {ticket: share for ticket, share in shares.items() if now_ms < share.held_ms}
