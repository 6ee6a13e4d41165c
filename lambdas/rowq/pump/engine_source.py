"""The `Source` of a deployed pump, which calls the engine directly."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rowq.engine import Delivery, Engine, QueueError, Release, queue_name_in_arn
from rowq.protocol.traffic import Traffic
from rowq.pump.interfaces import Codes


@dataclass(frozen=True)
class EngineSource:
    engine: Engine
    arn: str
    traffic: Traffic = field(default_factory=Traffic)
    # A receive must not wait on a test's clock, which stands still.
    waits: bool = True

    @property
    def _name(self) -> str:
        return queue_name_in_arn(self.arn)

    async def visibility_s(self) -> int:
        return (await self.engine.queue(self._name)).visibility_s

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        # A long poll checks only once a second, and more reads cost less than an idle pump. Under a
        # limit it does better, as it wakes when the limit allows more.
        queue = await self.engine.queue(self._name)
        is_limited = queue.rate_limit or queue.max_in_flight or queue.has_group_limits
        wait_s = (2 if may_wait else 1) if is_limited and self.waits else 0
        deliveries = await self.engine.receive(
            self._name, limit=limit, visibility_s=lease_s, wait_s=wait_s
        )
        self.traffic.received += len(deliveries)
        return deliveries

    async def is_at_cap(self, group_id: str | None) -> bool:
        return await self.engine.is_at_cap(self._name, group_id)

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> Codes:
        outcomes = await self.engine.delete(self._name, handles, latest_lease_only=True)
        deleted = outcomes.count(None)
        self.traffic.deleted += deleted
        if filtered:
            self.traffic.filtered += deleted
        return _codes(outcomes)

    async def release(self, releases: Sequence[Release]) -> Codes:
        return _codes(await self.engine.release(self._name, releases))

    async def extend(self, handles: Sequence[str], lease_s: int) -> Codes:
        changes = [(handle, lease_s) for handle in handles]
        return _codes(await self.engine.change_visibility(self._name, changes))

    def report(self, activity: str, error: Exception) -> None:
        self.engine.errors.report(self._name, activity, error)


def _codes(outcomes: Sequence[QueueError | None]) -> Codes:
    # An error's text may quote the receipt handle, which must stay out of the log.
    return [type(each).__name__ if each else None for each in outcomes]
