"""A history, regrouped by message: what is certain of each, and what is only possible.

Nothing here or in the checks comes from the engine. An operation that did not succeed may have had
its effect, unless it was refused.
"""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

from tests.simulation.history import Operation


class Timing(NamedTuple):
    """By how much what a caller asks for may differ from what happens, in milliseconds."""

    skew: float
    least_backoff: float = 0
    most_backoff: float = 0
    clock_errors: tuple = ()

    def earliest(self, operation, seconds):
        """A wait can end at any moment while a clock is wrong, or when the clock is corrected."""
        end = operation.start + max(0, seconds * 1000 - self.skew - 1)
        for error in self.clock_errors:
            if operation.start < error.corrected:
                end = min(end, max(operation.start, error.start))
        return end

    def latest(self, operation, seconds, extra=0, *, by):
        """A wait that a wrong clock may have dated starts again, at the latest, on its repair."""
        wait, start = seconds * 1000 + extra, operation.end
        for error in self.clock_errors:
            if operation.start < error.corrected and error.start <= by:
                start = max(start, error.repaired)
        return start + (wait + self.skew + 1 if wait else 0)


class Timed(NamedTuple):
    """An operation that set a lease's length, if it `held`; if not, it may have."""

    operation: Operation
    seconds: int
    held: bool


class Released(NamedTuple):
    """A release that succeeded, if it `held`; if not, it may have had some of its effect."""

    operation: Operation
    outcome: str
    error: str
    delay_s: int
    held: bool


@dataclass(eq=False)
class Lease:
    receive: Operation
    delivery: object
    timing: Timing
    changes: list[Timed] = field(default_factory=list)
    releases: list[Released] = field(default_factory=list)

    def may_end_in(self, outcome, by=inf):
        return any(each.outcome == outcome and each.operation.start <= by for each in self.releases)

    @cached_property
    def count(self):
        return int(self.delivery.system_attributes["ApproximateReceiveCount"])

    def lasts_until(self, *, with_backoff=False):
        """It certainly did not end before this."""
        backoff_s = self.timing.least_backoff / 1000 * with_backoff
        return min(
            self.timing.earliest(operation, seconds + backoff_s * (operation.kind != "release"))
            for operation, seconds, _ in self._possibly_last(inf, inf)
        )

    def is_over(self, start, end):
        """Whether it and its backoff were certainly over throughout that time."""
        waits = [each[:2] for each in self._possibly_last(end, start)]
        waits += [
            (each.operation, each.delay_s) for each in self.releases if each.operation.start <= end
        ]
        return all(
            self.timing.latest(operation, seconds, self.timing.most_backoff, by=end) <= start
            for operation, seconds in waits
        )

    def _possibly_last(self, begun_by, done_by):
        settings = [Timed(self.receive, self.receive.asked["visibility_s"], True), *self.changes]
        settings = [each for each in settings if each.operation.start <= begun_by]
        done = [each.operation for each in settings if each.held and each.operation.end <= done_by]
        latest_start = max((operation.start for operation in done), default=-inf)
        return [each for each in settings if each.operation.end >= latest_start]


@dataclass(eq=False)
class Life:
    """One stored copy of a message, in one queue."""

    id: str
    message: object
    # It was stored within this time. If not `acknowledged`, at some time after its start.
    send: Operation
    acknowledged: bool
    sequence: int | None = None
    leases: list[Lease] = field(default_factory=list)
    # Deletes and cancellations, each with whether it was answered with success.
    removals: list[tuple[Operation, bool]] = field(default_factory=list)

    @cached_property
    def removed_by(self):
        return min((removal.end for removal, done in self.removals if done), default=inf)

    @property
    def priority(self):
        return int(self.message.attributes.get("rowq.priority", ("", 0))[1])
