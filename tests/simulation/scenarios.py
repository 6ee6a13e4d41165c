"""Kinds of run. Each leans on one part of the engine, so that its rare races become common."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rowq.store import Check, Put
from tests.simulation.cloud import DAY_S

RETENTION = "MessageRetentionPeriod"
TRAFFIC = {"send": 10, "receive": 20, "delete": 6, "change_visibility": 8, "count": 0.3}
LOOKING = {"peek": 0.3, "export": 0.2, "get": 2, "cancel": 4}
MOVING = {"start_move": 2, "advance_moves": 5, "cancel_move": 1}
# Small enough for a few dozen messages to be a crowd.
EAGER_PARKING = {
    "operations.receive_cleanup.MAX_LEASED_IN_PLACE": 1,
    "operations.receive_cleanup.FREE_ROWS": 0,
    "operations.receive_cleanup.PASSES_PER_MOVE": 2,
}
HASTY_LANES = {"timeline.lanes.QUIET_MS": 1_500}
TWO_LANES = {**HASTY_LANES, "timeline.lanes.MOST_SENDING": 2}


@dataclass(frozen=True)
class Scenario:
    name: str
    # Methods of `Caller`, and how often each is picked: for the first queue, and for the second.
    weights: dict = field(default_factory=lambda: TRAFFIC)
    second_weights: dict | None = None
    second_share: float = 0.1
    # The queues' attributes that stay as they are, and the values between which others change.
    attributes: dict = field(default_factory=dict)
    settings: dict = field(default_factory=lambda: {RETENTION: (14 * DAY_S,)})
    second_settings: dict | None = None
    # After this many receives the first queue's messages go to the second.
    max_receives: int | None = None
    # Every send and delete commits with an entry in a ledger.
    ledger: bool = False
    # The share of sends and deletes that are transactions, if there is no ledger.
    transactions: float = 0
    # One process at a time has the store to itself, as a local server does.
    is_local: bool = False
    instances: tuple = (2, 3, 5)
    # How many callers work at once. By default there are 3 to 10.
    workers: int = 0
    # The limits that are removed before the queues are drained.
    lifted: tuple = ()
    # Work comes in bursts, each with one of these paces, and one of these gaps after it.
    bursts: int = 2
    operations_per_burst: int = 150
    pauses_ms: tuple = (10, 100, 1_000)
    gaps_s: tuple = (0, 5, 70)
    batches: tuple = (1, 1, 3, 10)
    sizes: tuple = (10, 10, 10, 600, 5_000)
    # The share of messages that point to a large payload.
    payloads: float = 0
    groups: tuple = (None,)
    delays_s: tuple = (0, 0, 0, 0, 0, 0, 2, 20)
    visibilities_s: tuple = (0, 1, 3, 30)
    waits_s: tuple = (0, 0, 0, 0, 0, 1, 5)
    stalls: tuple = (0, 0.02, 0.1)
    stalls_ms: tuple = (100, 3_000)
    may_stall: Callable = lambda call: True
    crash_after_stall: float = 0
    least_throttle: float = 0
    # In this share of runs a body is deleted with its message, as on SQLite.
    deletes_are_cheap_share: float = 0.3
    write_units_per_s: int = 1000
    # How often the background jobs run beside a burst, on average.
    job_runs_per_burst: int = 3
    # Run on the first queue before any fault: see `preludes.py`.
    prelude: Callable | None = None
    # Every second burst runs with clocks that are off by one of these, and again once corrected.
    clock_errors_s: tuple = ()
    # Until the bursts are over, every write to the second queue is denied.
    moves_are_denied: bool = False
    # After each burst the counts are compared with an export.
    audits_counts: bool = False
    # After the bursts the first queue is left alone for an hour, and an empty receive is priced.
    goes_quiet: bool = False
    least_torn_mark: float = 0
    # The engine's constants that are set otherwise for the run.
    knobs: dict = field(default_factory=dict)

    def fifo(self, **changes):
        fifo = {"name": f"fifo {self.name}", "groups": tuple("aabbcd"), "delays_s": (0,)}
        attributes = {**self.attributes, "FifoQueue": "true"}
        return replace(self, **{**fifo, "attributes": attributes, **changes})


def _changes_lane(call):
    return call.kind == "transact" and any(isinstance(write, Check) for write in call.subject)


MIXED = Scenario("mixed", weights={**TRAFFIC, **LOOKING})
RACES = Scenario(
    "races",
    weights={**TRAFFIC, "send": 3, "change_visibility": 14, "delete": 3, "cancel": 2},
    batches=(1, 2),
    visibilities_s=(0, 0, 0, 5),
    delays_s=(0,),
    pauses_ms=(5, 30),
    stalls=(0.1, 0.3),
    stalls_ms=(50, 200),
)
PARKING = Scenario(
    "parking",
    weights={**TRAFFIC, "send": 6, "change_visibility": 12, "get": 2, "cancel": 1},
    batches=(1, 2, 3),
    visibilities_s=(0, 2, 4, 30, 600),
    knobs=EAGER_PARKING,
)
HOT_LANES = Scenario(
    "hot lanes",
    weights={**TRAFFIC, "consume": 10},
    pauses_ms=(200, 400),
    write_units_per_s=5,
    job_runs_per_burst=8,
    knobs={**EAGER_PARKING, **HASTY_LANES},
)
CLOSING_LANES = Scenario(
    "closing lanes",
    weights={"send": 10, "consume": 40},
    instances=(12,),
    operations_per_burst=300,
    pauses_ms=(100, 200),
    batches=(1,),
    sizes=(10,),
    delays_s=(0,),
    visibilities_s=(1,),
    waits_s=(0,),
    stalls=(0.6,),
    stalls_ms=(1_000, 1_000, 12_000),
    may_stall=lambda call: isinstance(call.subject, Put),
    least_throttle=0.12,
    job_runs_per_burst=30,
    knobs=TWO_LANES,
)
SETTINGS = Scenario(
    "settings",
    weights={**TRAFFIC, "configure": 3, "purge": 1, "delete_queue": 0.05, "create": 1},
    settings={RETENTION: (60, 120, 3_600), "Paused": ("false", "false", "false", "true")},
    bursts=5,
    operations_per_burst=70,
    pauses_ms=(50, 300),
    gaps_s=(55, 62, 125),
    knobs=EAGER_PARKING,
)
WEEKS = Scenario(
    "weeks",
    weights={**TRAFFIC, "receive": 6, "configure": 0.5},
    settings={RETENTION: (4 * DAY_S, 14 * DAY_S, 14 * DAY_S)},
    bursts=5,
    operations_per_burst=40,
    gaps_s=(3 * DAY_S, 7 * DAY_S - 600, 14 * DAY_S - 50_000),
    delays_s=(0, 0, 900),
    visibilities_s=(0, 30, 43_200),
    knobs=EAGER_PARKING,
)
DEDUPLICATION = Scenario(
    "deduplication",
    weights={"send": 6, "send_again": 12, "consume": 12, "cancel": 4},
    attributes={"DeduplicationWindowSeconds": "5"},
    batches=(1, 2),
    delays_s=(0,),
    visibilities_s=(3,),
    pauses_ms=(10, 300),
)
DEAD_LETTERS = Scenario(
    "dead letters",
    weights={**TRAFFIC, "delete": 2, "cancel": 1},
    second_weights={"receive": 3, "delete": 1, "change_visibility": 1, "cancel": 1, **MOVING},
    second_share=0.4,
    max_receives=2,
    batches=(1, 3),
    visibilities_s=(0, 0, 0, 1, 5),
    pauses_ms=(10, 200),
    knobs=EAGER_PARKING,
)
LEDGER = Scenario("ledger", weights={**TRAFFIC, "consume": 8}, ledger=True, knobs=EAGER_PARKING)
BACKOFF = {"RetryBackoff": '{"initialSeconds": 1, "multiplier": 2, "maximumSeconds": 4}'}
WIPING = {"purge": 0.1, "delete_queue": 0.02, "create": 1, "tag": 0.5}
ON_EITHER_KIND = {
    **BACKOFF,
    "DeduplicationWindowSeconds": "5",
    "IdleExpirySeconds": "600",
    "RedriveAllowPolicy": '{"redrivePermission": "allowAll"}',
}
EVERYTHING = replace(
    DEAD_LETTERS,
    name="everything",
    weights={**TRAFFIC, **LOOKING, **WIPING, "consume": 6, "send_again": 2, "configure": 1},
    second_weights={**DEAD_LETTERS.second_weights, **WIPING},
    second_share=0.25,
    attributes={**ON_EITHER_KIND, "PriorityLevels": "3", "MaximumDelaySeconds": str(DAY_S)},
    transactions=0.3,
    settings={RETENTION: (7 * DAY_S, 14 * DAY_S), "Paused": ("false", "false", "false", "true")},
    max_receives=3,
    bursts=3,
    groups=(None, None, "a", "b"),
    pauses_ms=(100, 1_000),
    least_throttle=0.02,
    knobs={**EAGER_PARKING, **HASTY_LANES},
)

EVERYDAY = [
    EVERYTHING,
    EVERYTHING.fifo(
        attributes={**ON_EITHER_KIND, "FifoQueue": "true", "DeduplicationScope": "messageGroup"}
    ),
    replace(
        DEAD_LETTERS,
        name="ledger with dead letters",
        ledger=True,
        weights=LEDGER.weights,
        second_weights={"consume": 3, **MOVING},
    ),
    Scenario(
        "temporary queues",
        weights={**TRAFFIC, "create": 1},
        attributes={"IdleExpirySeconds": "60"},
        bursts=5,
        operations_per_burst=30,
        gaps_s=(0, 50, 58, 80),
        visibilities_s=(0, 3),
        delays_s=(0,),
    ),
    MIXED,
    RACES,
    PARKING,
    HOT_LANES,
    CLOSING_LANES,
    replace(
        CLOSING_LANES,
        name="opening lanes",
        bursts=1,
        operations_per_burst=250,
        job_runs_per_burst=3,
        stalls=(0,),
        pauses_ms=(30,),
        weights={"send": 10, "consume": 60},
        least_throttle=0.2,
        knobs={"timeline.lanes.COOLDOWN_MS": 500, "timeline.lanes.MOST_SENDING": 8},
    ),
    SETTINGS,
    replace(
        SETTINGS,
        name="purges",
        weights={"send": 10, "consume": 20, "receive": 10, "purge": 3},
        settings={RETENTION: (3_600,)},
        operations_per_burst=50,
        pauses_ms=(100, 200),
        gaps_s=(60,),
        instances=(3, 6),
        batches=(1,),
        delays_s=(0,),
        waits_s=(0,),
        stalls=(0,),
    ),
    WEEKS,
    DEDUPLICATION,
    DEAD_LETTERS,
    LEDGER,
    replace(
        PARKING,
        name="priority and backoff",
        attributes={**BACKOFF, "PriorityLevels": "3"},
        visibilities_s=(0, 2, 30),
    ),
    replace(
        HOT_LANES,
        name="tenants",
        operations_per_burst=50,
        groups=(None, "a", "b", "c"),
        weights=MIXED.weights,
        attributes={"PriorityLevels": "3", "PriorityStarvationSeconds": "2"},
    ),
    replace(
        WEEKS,
        name="schedules",
        weights={**WEEKS.weights, **LOOKING},
        attributes={"MaximumDelaySeconds": str(365 * DAY_S)},
        settings={RETENTION: (14 * DAY_S,)},
        delays_s=(0, 900, 20 * DAY_S, 30 * DAY_S),
        gaps_s=(0, 3 * DAY_S),
    ),
    MIXED.fifo(weights={**MIXED.weights, "receive_and_repeat": 6}),
    RACES.fifo(weights={**RACES.weights, "send": 8, "consume": 15}, groups=("a", "b")),
    PARKING.fifo(),
    HOT_LANES.fifo(write_units_per_s=12, groups=tuple("abcdefghij")),
    CLOSING_LANES.fifo(
        weights={"send": 5, "consume": 12},
        groups=("a", "b"),
        visibilities_s=(8,),
        bursts=1,
        operations_per_burst=150,
        job_runs_per_burst=60,
        pauses_ms=(500,),
        stalls=(2,),
        stalls_ms=(15_000,),
        may_stall=_changes_lane,
        crash_after_stall=0.8,
        least_throttle=0.15,
        knobs={
            **TWO_LANES,
            "timeline.lanes.QUIET_MS": 1_100,
            "timeline.lanes.COOLDOWN_MS": 10**9,
            "fifo.group_writes.SPREADING": 1,
        },
    ),
    SETTINGS.fifo(),
    WEEKS.fifo(),
    DEDUPLICATION.fifo(),
    DEAD_LETTERS.fifo(),
    LEDGER.fifo(),
    PARKING.fifo(
        name="fifo delay and backoff",
        attributes={
            "FifoQueue": "true",
            "DelaySeconds": "3",
            "RetryBackoff": '{"initialSeconds": 1, "multiplier": 1, "maximumSeconds": 1}',
        },
        weights={**MIXED.weights, "consume": 10},
    ),
]
