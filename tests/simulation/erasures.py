"""Scenarios in which the erasure job runs all the time, beside large bodies and payloads."""

from dataclasses import replace

from tests.simulation.link import PAYLOAD
from tests.simulation.scenarios import DEAD_LETTERS, EAGER_PARKING, MOVING, RETENTION, TRAFFIC
from tests.simulation.script import row_put

# No call in these scenarios takes this long between storing a body and storing its row.
ORPHAN_AGE_MS = 30_000
EAGER_ERASURE = {
    "erasure.service.ROUND_INTERVAL_MS": 0,
    "erasure.blobs.ORPHAN_AGE_MS": ORPHAN_AGE_MS,
    "timeline.bodies.ORPHAN_AGE_MS": ORPHAN_AGE_MS,
    "erasure.epochs.PAGE_KEYS": 20,
    "erasure.epochs.SHARED_PAGE_KEYS": 50,
    "erasure.blobs.PAGE_BLOBS": 10,
    "erasure.blobs.SHARED_PAGE_BLOBS": 10,
}


def _marks_a_payload_as_erased(call):
    return call.kind == "write" and PAYLOAD in call.subject.key.partition


def _reads_a_payloads_references(call):
    return call.kind == "range" and PAYLOAD in call.subject


ERASURE = replace(
    DEAD_LETTERS,
    name="erasure",
    weights={**TRAFFIC, "consume": 6, "cancel": 2, "send_one_again": 2, "purge": 0.2},
    settings={RETENTION: (120, 3_600)},
    second_settings={RETENTION: (3_600,)},
    second_share=0.3,
    payloads=0.3,
    transactions=0.2,
    sizes=(10, 600, 5_000, 5_000),
    bursts=3,
    operations_per_burst=50,
    job_runs_per_burst=4,
    gaps_s=(35, 70),
    stalls_ms=(100, 1_000),
    knobs={**EAGER_PARKING, **EAGER_ERASURE},
)
LOCAL_ERASURE = replace(ERASURE, name="local erasure", is_local=True)
SLOW_ROWS = replace(
    ERASURE,
    name="slow rows",
    weights={"send": 10, "consume": 6},
    max_receives=None,
    payloads=0,
    transactions=0,
    sizes=(5_000,),
    bursts=1,
    operations_per_burst=40,
    gaps_s=(0,),
    stalls=(2,),
    stalls_ms=(1_000,),
    may_stall=row_put,
)
PAYLOADS_SENT_AGAIN = replace(
    ERASURE,
    name="payloads sent again",
    weights={"send": 4, "send_one_again": 6, "consume": 14},
    max_receives=None,
    second_share=0,
    payloads=1,
    bursts=1,
    operations_per_burst=120,
    job_runs_per_burst=10,
    gaps_s=(0,),
    batches=(1, 2),
    delays_s=(0,),
    visibilities_s=(5,),
    stalls=(2,),
    stalls_ms=(500,),
    may_stall=_marks_a_payload_as_erased,
)

ERASURES = [
    ERASURE,
    ERASURE.fifo(),
    LOCAL_ERASURE,
    LOCAL_ERASURE.fifo(),
    SLOW_ROWS,
    replace(SLOW_ROWS, name="local slow rows", is_local=True),
    PAYLOADS_SENT_AGAIN,
    replace(
        PAYLOADS_SENT_AGAIN,
        name="payloads on the move",
        weights={"send": 1, "receive": 10},
        second_weights=MOVING,
        second_share=0.4,
        max_receives=1,
        visibilities_s=(0,),
        waits_s=(0,),
        pauses_ms=(1_000,),
        stalls_ms=(1_000,),
        may_stall=_reads_a_payloads_references,
    ),
]
