"""What callers asked and were told, and when by the true time. The checker sees nothing else."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple


@dataclass(eq=False)
class Operation:
    kind: str
    # None for a background job, which works on every queue.
    queue: str | None
    asked: dict
    start: float
    end: float = inf
    # True once answered with success. Otherwise it may have had all its effect, some, or none.
    succeeded: bool = False
    answer: object = None
    # The exception, if there was one. A crash leaves none.
    error: Exception | None = None
    # How many of its store calls met a fault, and how many of those were writes left unanswered.
    faults: int = 0
    doubts: int = 0
    # How many of its store calls were denied, and how many failures it reported in the background.
    denials: int = 0
    reports: int = 0
    # How many of the bodies that it read were gone.
    missing_bodies: int = 0
    # What DynamoDB would bill for it.
    read_units: int = 0
    write_units: int = 0

    @property
    def was_refused(self):
        """Refusals are the only errors that are not named for a fault or a retry."""
        kinds = [kind.__name__ for kind in type(self.error).__mro__]
        return "QueueError" in kinds and not self.doubts

    def __str__(self):
        outcome = self.answer if self.succeeded else repr(self.error or "crashed")
        return (
            f"{self.start % 1e11:.1f}..{self.end % 1e11:.1f} {self.kind} {self.queue} "
            f"{str(self.asked)[:300]} -> {str(outcome)[:600]}"
        )


class ClockError(NamedTuple):
    """From `start` until `corrected`, some or all clocks were ahead by `error_ms`, or behind."""

    error_ms: int
    start: float
    corrected: float
    # By then the background jobs had run once with the right time, and without a fault.
    repaired: float


@dataclass
class History:
    # No two clocks differ by more, except during a clock error.
    skew_ms: float
    operations: list[Operation] = field(default_factory=list)
    # From then on nothing fails, and one caller empties the queues.
    calm_from: float = inf
    drained_at: float = inf
    # A receive cleans up at most this many rows of each kind in one step.
    step_rows: int = 0
    # In write units.
    cost: float = 0
    # What callers wrote in the same transactions as their sends and deletes.
    ledger: dict = field(default_factory=dict)
    clock_errors: list[ClockError] = field(default_factory=list)
    # Until then every write of a dead letter was denied.
    moves_denied_until: float = -inf
    # Each is an export, a count and an export, made with nothing else running and no stream lag.
    audits: list[tuple[Operation, Operation, Operation]] = field(default_factory=list)
    # Empty receives on a queue that had been quiet for an hour, with its record in the cache.
    idle_receives: list[Operation] = field(default_factory=list)
    # When each large payload was erased, by its message's body. Infinite if it never was.
    payloads_erased: dict = field(default_factory=dict)
    # What is still stored once the queues are empty and erasure has had a day: the blobs' names,
    # and the label of each message whose body is in an item.
    blobs_left: list = field(default_factory=list)
    labels_left: set = field(default_factory=set)
    # The store is not shared: one process at a time uses it, as a local server does.
    is_local: bool = False

    def of(self, queue, *kinds):
        return [each for each in self.operations if each.queue == queue and each.kind in kinds]

    @property
    def calls(self):
        """How many operations callers made, which leaves out the background jobs."""
        return sum(each.queue is not None for each in self.operations)

    def ran_alone(self, operation):
        return not any(
            each.start < operation.end and operation.start < each.end and each is not operation
            for each in self.operations
        )

    def clock_was_wrong(self, start, end):
        """Whether it was at some point in that time, or what it wrote was not yet repaired."""
        return any(each.start <= end and start < each.repaired for each in self.clock_errors)
