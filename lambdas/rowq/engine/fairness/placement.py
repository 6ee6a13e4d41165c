"""Which lanes the tenants of one priority level send to, and how that changes. There is no I/O.

The lanes are divided into eight *sets*, by their number modulo eight. A tenant with a large backlog
is a *flood*. All other tenants share one set, which receivers read first. Receivers read the other
sets too, so a placement is only a hint: if it is stale or lost, messages are delivered in a less
fair order, but they are all delivered.
"""

import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from rowq.engine.queues.lifecycle import TENANT_LANES

# A new flood gets a set of its own only if this many stay vacant, for quiet tenants to move to.
RESERVED_SETS = 2
MAX_FLOODS_IN_SET = 16
# A set is kept for at least this long, so that its flood's senders have time to move to it.
HOLD_MS = 2_000
# A tenant that appears this often in the latest samples counts as a flood.
FLOOD_SAMPLES = 4
KEPT_SAMPLES = 24
# Once the list is full, samples are added at most this often, because they all write one item.
SAMPLE_INTERVAL_MS = 20


def tenant_of(group_id: str) -> str:
    """A digest of fixed length. The messages that have no group count as one tenant."""
    return f"{zlib.crc32(group_id.encode()):08x}"


class Backlog(NamedTuple):
    """A set that holds a flood's messages."""

    since_ms: int
    # The tenants that send to it. There are none if they have moved on to sets of their own.
    floods: tuple[str, ...] = ()


@dataclass(frozen=True)
class Placement:
    # The quiet tenants' set. Set 0 is avoided, as it has the messages from before the first tenant.
    shared: int = 1
    # How many lanes of the shared set are used. A receive reads them all before a flood's.
    width: int = 1
    widened_ms: int = 0
    # The sets that hold floods, by their numbers, oldest first.
    backlogs: Mapping[int, Backlog] = field(default_factory=dict)
    # Senders that may not read the shared set list the tenants of some of their messages here.
    samples: tuple[str, ...] = ()
    sampled_ms: int = 0
    # The fields that a later release stored. They are written back unchanged.
    unknown: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Self:
        stored = json.loads(text)
        return cls(
            stored.pop("shared"),
            stored.pop("width"),
            stored.pop("widened_ms"),
            {each: Backlog(ms, tuple(floods)) for each, ms, floods in stored.pop("backlogs")},
            tuple(stored.pop("samples")),
            stored.pop("sampled_ms"),
            stored,
        )

    def to_json(self) -> str:
        stored = {
            **self.unknown,
            "shared": self.shared,
            "width": self.width,
            "widened_ms": self.widened_ms,
            "backlogs": [(each, *backlog) for each, backlog in self.backlogs.items()],
            "samples": self.samples,
            "sampled_ms": self.sampled_ms,
        }
        return json.dumps(stored, separators=(",", ":"))

    def set_of(self, tenant: str) -> int:
        for each, backlog in self.backlogs.items():
            if tenant in backlog.floods:
                return each
        return self.shared

    def isolating(self, floods: Sequence[str], now_ms: int) -> Self:
        """Move everyone out of the shared set, in which these tenants have a backlog.

        The quiet tenants move, so that they do not wait for what the floods have sent so far. The
        floods move too, so that they do not hold up the delayed and retried messages left behind.
        """
        if not floods:
            return self
        shared, backlogs = self.shared, dict(self.backlogs)
        following = ((shared + step) % TENANT_LANES for step in range(1, TENANT_LANES))
        vacant = [each for each in following if each not in backlogs]
        if vacant:
            backlogs[shared], shared = Backlog(now_ms), vacant.pop(0)
        fallback = next(reversed(backlogs))
        for tenant in floods:
            if self.set_of(tenant) == self.shared:
                chosen = vacant.pop(0) if len(vacant) > RESERVED_SETS else fallback
                others = backlogs[chosen].floods if chosen in backlogs else ()
                backlogs[chosen] = Backlog(now_ms, (*others, tenant)[-MAX_FLOODS_IN_SET:])
        return replace(self, shared=shared, backlogs=backlogs, samples=())

    def sampling(self, tenant: str, now_ms: int) -> Self:
        is_recent = abs(now_ms - self.sampled_ms) < SAMPLE_INTERVAL_MS
        if self.set_of(tenant) != self.shared or (is_recent and len(self.samples) == KEPT_SAMPLES):
            return self
        samples = (*self.samples, tenant)[-KEPT_SAMPLES:]
        if samples.count(tenant) >= FLOOD_SAMPLES:
            return self.isolating([tenant], now_ms)
        return replace(self, samples=samples, sampled_ms=now_ms)

    def releasable(self, now_ms: int) -> list[int]:
        """The sets that may be released if they have drained."""
        backlogs = self.backlogs.items()
        return [each for each, backlog in backlogs if abs(now_ms - backlog.since_ms) >= HOLD_MS]

    def releasing(self, drained: Collection[int]) -> Self:
        """Make these sets vacant, so that their floods count as quiet tenants again."""
        backlogs = {each: backlog for each, backlog in self.backlogs.items() if each not in drained}
        return replace(self, backlogs=backlogs)
