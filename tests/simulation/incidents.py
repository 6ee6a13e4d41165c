"""Scenarios of awkward conditions: wrong clocks, outages, piles of rows, a missing permission."""

from dataclasses import replace

from rowq.store import Delete
from tests.simulation import preludes
from tests.simulation.cloud import DAY_S
from tests.simulation.scenarios import (
    DEAD_LETTERS,
    EAGER_PARKING,
    HOT_LANES,
    LOOKING,
    RETENTION,
    TRAFFIC,
    Scenario,
)

SHORT_STEPS = {
    "timeline.scan.MAX_PAGE_ROWS": 4,
    "timeline.scan.KEPT_ROWS": 4,
    "operations.row_selection.PILE_ROWS": 8,
    "operations.receive.ROWS_BETWEEN_CHECKS": 8,
    "operations.receive.MAX_LOST_RACES": 6,
    "operations.receive_cleanup.STEP_ROWS": 1,
    "operations.maintenance.obstacles.STEP_ROWS": 4,
    "operations.maintenance.obstacles.PROBED_ROWS": 4,
    "fifo.queue.MAX_ITEMS": 2,
    "fifo.log.ITEMS_PAST_CANCELLED": 2,
}
FEW_EXACT_COUNTS = {
    "timeline.counts.EXACT_ROWS": 10,
    "timeline.counts.LEAST_ROWS_A_LANE": 2,
    "timeline.counts.RECOUNT_ROWS": 500,
    "timeline.counts.TOLERATED_MESSAGES": 1,
    "standard.count.TOLERATED_MESSAGES": 1,
    "fifo.count.EXACT_GROUPS": 2,
}


def _frees_an_id(call):
    return call.kind == "transact" and any(isinstance(write, Delete) for write in call.subject)


WRONG_CLOCKS = Scenario(
    "wrong clocks",
    weights={**TRAFFIC, **LOOKING, "cancel": 1, "consume": 8, "configure": 1, "purge": 0.1},
    settings={RETENTION: (4 * DAY_S, 14 * DAY_S)},
    clock_errors_s=(30 * DAY_S, 30 * DAY_S, 3_600, 20, -20, -3_600, -30 * DAY_S),
    bursts=3,
    operations_per_burst=50,
    pauses_ms=(100, 1_000),
    knobs=EAGER_PARKING,
)
LOCAL_WRONG_CLOCK = replace(WRONG_CLOCKS, name="local wrong clock", is_local=True)
PILES = Scenario(
    "piles",
    prelude=preludes.piles,
    settings={RETENTION: (preludes.PILE_RETENTION_S,)},
    second_settings={RETENTION: (14 * DAY_S,)},
    max_receives=1,
    bursts=1,
    operations_per_burst=30,
    visibilities_s=(0, 3, 600),
    sizes=(10,),
    knobs={**EAGER_PARKING, **SHORT_STEPS},
)
DENIED_MOVES = replace(
    DEAD_LETTERS,
    name="denied moves",
    weights={**DEAD_LETTERS.weights, "send": 3},
    moves_are_denied=True,
    second_share=0,
    sizes=(10, 5_000),
    operations_per_burst=60,
)
OLD_DEAD_LETTERS = replace(
    DEAD_LETTERS,
    name="old dead letters",
    prelude=preludes.old_messages,
    second_settings={RETENTION: (4 * DAY_S,)},
    operations_per_burst=50,
)
OWN_DEAD_LETTER_QUEUE = Scenario(
    "own dead-letter queue",
    prelude=preludes.own_dead_letter_queue,
    weights={**TRAFFIC, "send": 3},
    visibilities_s=(0, 1),
    operations_per_burst=40,
)
EXPORTS = Scenario(
    "exports",
    weights={**TRAFFIC, "receive": 8, "consume": 6, "export": 1.5},
    bursts=1,
    pauses_ms=(30, 100),
    sizes=(10,),
    stalls=(0.1, 0.3),
    stalls_ms=(300,),
    knobs=EAGER_PARKING,
)
LARGE_BODIES = Scenario(
    "peeks at large bodies",
    weights={"send": 10, "consume": 10, "peek": 6},
    deletes_are_cheap_share=1,
    bursts=1,
    operations_per_burst=80,
    pauses_ms=(30,),
    batches=(1,),
    sizes=(5_000,),
    delays_s=(0,),
    waits_s=(0,),
    stalls=(1,),
    stalls_ms=(300,),
    may_stall=lambda call: call.kind == "get_blob",
)
COUNTS = Scenario(
    "counts",
    weights={**TRAFFIC, "send": 15, "cancel": 6},
    settings={RETENTION: (120, 3_600)},
    audits_counts=True,
    bursts=3,
    operations_per_burst=70,
    gaps_s=(0, 5, 35, 70),
    sizes=(10,),
    delays_s=(0, 0, 0, 20, 100),
    visibilities_s=(0, 30, 30, 600),
    knobs={**EAGER_PARKING, **FEW_EXACT_COUNTS},
)
QUIET = replace(
    HOT_LANES,
    name="quiet after a rush",
    attributes={"MaximumDelaySeconds": str(365 * DAY_S)},
    goes_quiet=True,
    transactions=0.3,
    bursts=1,
    operations_per_burst=100,
    groups=(None, None, None, "a", "b"),
    delays_s=(0, 0, 0, 0, 300 * DAY_S),
)
CANCELLATIONS = Scenario(
    "cancellations",
    weights={"send": 6, "cancel": 14, "consume": 10, "receive": 2},
    least_torn_mark=0.8,
    bursts=1,
    pauses_ms=(30, 100),
    batches=(3, 10),
    sizes=(10,),
    visibilities_s=(2,),
    waits_s=(0,),
)
CANCELLED_REPEATS = Scenario(
    "cancelled repeats",
    weights={"send": 0.6, "send_again": 12, "cancel": 3, "consume": 1},
    attributes={"DeduplicationWindowSeconds": "2"},
    second_share=0,
    bursts=1,
    operations_per_burst=200,
    pauses_ms=(300,),
    batches=(1,),
    sizes=(10,),
    delays_s=(0,),
    stalls=(2,),
    stalls_ms=(3_000,),
    may_stall=_frees_an_id,
)

INCIDENTS = [
    WRONG_CLOCKS,
    WRONG_CLOCKS.fifo(),
    LOCAL_WRONG_CLOCK,
    LOCAL_WRONG_CLOCK.fifo(),
    PILES,
    PILES.fifo(),
    DENIED_MOVES,
    DENIED_MOVES.fifo(),
    OLD_DEAD_LETTERS,
    OWN_DEAD_LETTER_QUEUE,
    EXPORTS,
    EXPORTS.fifo(),
    LARGE_BODIES,
    COUNTS,
    COUNTS.fifo(groups=tuple("aaaaaaaaaabcdefghijklmnop")),
    QUIET,
    QUIET.fifo(write_units_per_s=12, groups=tuple("abcdefghij"), attributes={"FifoQueue": "true"}),
    CANCELLED_REPEATS,
    CANCELLATIONS.fifo(groups=("a", "b")),
]
