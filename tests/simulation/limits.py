"""Scenarios in which a queue has a rate limit or a cap, and their mutants."""

import json
from dataclasses import replace

from rowq.engine.model.rate_limit import RateLimit
from tests.simulation.scenarios import BACKOFF, EAGER_PARKING, RETENTION, Scenario


def rate(limit, period_s=1, **burst):
    return json.dumps({"limit": limit, "periodSeconds": period_s, **burst})


CROWD = Scenario(
    "rate limit",
    weights={"send": 3, "consume": 20, "receive": 4},
    second_share=0,
    attributes={"RateLimit": rate(4, burst=3)},
    lifted=("RateLimit", "MaxInFlight"),
    workers=64,
    instances=(64,),
    operations_per_burst=192,
    pauses_ms=(100, 1_000),
    gaps_s=(0, 5),
    batches=(1, 1, 3),
    sizes=(10,),
    delays_s=(0,),
    visibilities_s=(0, 1, 3),
    stalls=(0, 0.1),
    stalls_ms=(100, 1_500),
    job_runs_per_burst=1,
)
CAP = replace(
    CROWD,
    name="cap",
    weights={"send": 4, "receive": 20, "delete": 5, "change_visibility": 10},
    attributes={"MaxInFlight": "4"},
    visibilities_s=(0, 1, 2, 5),
    transactions=0.2,
)
# A few consumers, so that one lease is changed by several calls at once.
HEARTBEATS = replace(
    CAP,
    name="heartbeats under a cap",
    weights={"send": 2, "receive": 12, "delete": 1, "change_visibility": 16},
    attributes={"MaxInFlight": "1"},
    workers=0,
    instances=(3,),
    pauses_ms=(10, 100),
    visibilities_s=(0, 1, 1, 5),
    stalls=(0.1, 0.3),
    stalls_ms=(100, 500, 2_500),
)
BOTH = replace(
    HEARTBEATS,
    name="both limits",
    weights={**CAP.weights, "release": 5, "consume": 6, "cancel": 1, "purge": 0.05},
    attributes={**BACKOFF, "RateLimit": rate(10, burst=4), "MaxInFlight": "5"},
    max_receives=2,
    operations_per_burst=150,
    pauses_ms=(100, 500),
    stalls=(0, 0.05),
    knobs=EAGER_PARKING,
)
CHANGING = replace(
    BOTH,
    name="changing limits",
    weights={**CAP.weights, "configure": 0.8},
    attributes={},
    max_receives=None,
    settings={
        RETENTION: (3_600,),
        "RateLimit": ("", "", rate(2), rate(30, 10, burst=5)),
        "MaxInFlight": ("", "2", "5", "130"),
    },
    visibilities_s=(0, 3, 10, 30),
)
LIMITS = [
    CROWD,
    CROWD.fifo(),
    CAP,
    CAP.fifo(weights={**CAP.weights, "receive_and_repeat": 5}),
    HEARTBEATS,
    BOTH,
    BOTH.fifo(),
    replace(BOTH, name="local limits", is_local=True),
    CHANGING,
    CHANGING.fifo(),
]


async def _finds_none(*_):
    return {}


def _refilled_twice_as_fast(rate_limit, bucket, now_ms, full_at_us=RateLimit.full_at_us):
    return (full_at_us(rate_limit, bucket, now_ms) + bucket.taken_ms * 1000) // 2


def _never(*_):
    return False


_LEASE_CHANGES = "limits.lease_changes"
MUTANTS = {
    "bucket_has_tokens": ("rate limit",),
    "bucket_is_full": ("rate limit",),
    "bucket_is_unchanged": ("rate limit",),
    "permit_is_unchanged": ("cap",),
    "permit_is_held": ("heartbeats under a cap",),
    "tokens come back too soon": (
        "fifo rate limit",
        "model.rate_limit.RateLimit.full_at_us",
        _refilled_twice_as_fast,
    ),
    "an extension leaves its permit as it is": (
        "heartbeats under a cap",
        "operations.change_visibility.change_leases",
        lambda queue, changes: queue.change_visibility(changes),
    ),
    "a lease starts again without its permit": (
        "cap",
        f"{_LEASE_CHANGES}._PermitUpdate.has_lost",
        _never,
    ),
    "a dead consumer keeps its permit": (
        "heartbeats under a cap",
        "limits.admission.permit_end_ms",
        lambda *_: 2**60,
    ),
    "a new cap ignores the messages in flight": (
        "changing limits",
        "limits.earlier_leases._search",
        _finds_none,
    ),
}
