"""Scenarios in which each group has limits, and their mutants."""

from dataclasses import replace

from rowq.engine.groups.group import Group
from rowq.engine.model.group_limits import FULL_BUCKET
from tests.simulation.erasures import LOCAL_ERASURE
from tests.simulation.incidents import WRONG_CLOCKS
from tests.simulation.limits import BOTH, CAP, CROWD, HEARTBEATS, rate
from tests.simulation.scenarios import BACKOFF, HASTY_LANES, LOOKING, MOVING, RACES, RETENTION

LIFTED = ("GroupRateLimit", "GroupMaxInFlight", "RateLimit", "MaxInFlight")
# It never holds a message back, so every empty receive has to be a true one.
LOOSE = {"GroupRateLimit": rate(5_000, burst=1_000_000)}
EAGER_PARKING = {"groups.cleanup.MAX_LEASED_IN_PLACE": 1}


def _writes_head(call):
    return call.kind == "write" and "#h" in call.subject.key.partition


def _is_transaction(call):
    return call.kind == "transact"


def _is_fifo_send(call):
    return _is_transaction(call) and len(call.subject) > 2


RATE = replace(
    CROWD,
    name="group rate",
    bursts=1,
    attributes={"GroupRateLimit": rate(1, burst=2)},
    lifted=LIFTED,
    groups=(None, *"aaabbc"),
)
GROUP_CAP = replace(
    CAP,
    name="group cap",
    bursts=1,
    attributes={"GroupMaxInFlight": "2"},
    lifted=LIFTED,
    groups=RATE.groups,
)
EVERY_LIMIT = replace(
    BOTH,
    name="all four limits and group overrides",
    weights={**BOTH.weights, **LOOKING, "limit_group": 2, "configure": 0.3, "list_groups": 0.5},
    second_weights={"consume": 3, **MOVING},
    second_share=0.15,
    attributes={**BACKOFF, "RateLimit": rate(40, burst=9), "MaxInFlight": "8"},
    settings={
        RETENTION: (3_600,),
        "GroupRateLimit": (rate(2, burst=2), rate(5, burst=3)),
        "GroupMaxInFlight": ("1", "3"),
    },
    lifted=LIFTED,
    groups=RATE.groups,
    delays_s=(0, 0, 0, 2),
    knobs=EAGER_PARKING,
)
GROUP_RACES = replace(
    RACES,
    name="group races",
    weights={**RACES.weights, "send": 12, "consume": 25, "receive": 6},
    attributes=LOOSE,
    groups=("a", "a", "b"),
    delays_s=(0, 0, 0, 2),
    transactions=0.2,
    least_throttle=0.02,
    knobs={**EAGER_PARKING, **HASTY_LANES},
)
# Groups are often empty, and other calls overtake a send between its read and its write.
SLOW_SENDS = replace(
    GROUP_RACES,
    name="slow sends to groups",
    weights={"send": 10, "consume": 24},
    lifted=LIFTED,
    groups=tuple("abcd"),
    workers=10,
    bursts=1,
    pauses_ms=(100,),
    batches=(1,),
    delays_s=(0,),
    visibilities_s=(3,),
    waits_s=(0,),
    stalls=(1,),
    stalls_ms=(500,),
    may_stall=_is_transaction,
    least_throttle=0,
)
GROUPS = [
    RATE,
    RATE.fifo(),
    GROUP_CAP,
    replace(
        HEARTBEATS,
        name="heartbeats under a group cap",
        attributes={**BACKOFF, "GroupMaxInFlight": "1"},
        lifted=LIFTED,
        groups=("a",),
    ),
    replace(
        GROUP_RACES,
        name="deletes under a group cap",
        weights={"send": 14, "consume": 24, "receive": 5},
        attributes={"GroupMaxInFlight": "2"},
        lifted=LIFTED,
        groups=("a",),
        batches=(1,),
        delays_s=(0,),
        visibilities_s=(1,),
        waits_s=(0,),
        pauses_ms=(400,),
        stalls=(1,),
        stalls_ms=(200,),
        may_stall=_writes_head,
        least_throttle=0,
    ),
    EVERY_LIMIT,
    EVERY_LIMIT.fifo(
        weights={"send": 6, "consume": 14, "receive": 2, "limit_group": 4, "purge": 0.1},
        settings={RETENTION: (3_600,), "GroupRateLimit": (rate(3, burst=2),)},
        max_receives=None,
        second_share=0,
        batches=(1,),
        pauses_ms=(20, 100),
    ),
    GROUP_RACES,
    SLOW_SENDS,
    SLOW_SENDS.fifo(
        name="fifo overrides during slow sends",
        weights={"send": 7, "consume": 14, "limit_group": 4},
        groups=tuple("abcdef"),
        second_share=0,
        transactions=0,
        stalls=(2,),
        stalls_ms=(1_000,),
        may_stall=_is_fifo_send,
    ),
    replace(WRONG_CLOCKS, name="groups and wrong clocks", attributes=LOOSE, groups=RATE.groups),
    replace(
        LOCAL_ERASURE,
        name="local erasure of groups",
        attributes={**LOCAL_ERASURE.attributes, **LOOSE},
        groups=RATE.groups,
    ),
]


def _forgetting_the_bucket(group, save=Group._updating_head):
    if group.head.is_empty:
        group.head = replace(group.head, bucket=FULL_BUCKET)
    return save(group)


MUTANTS = {
    "head_is_unchanged": ("group cap",),
    "no_row_change_since": ("group races",),
    "group_is_ready_by": ("slow sends to groups",),
    "no_release_since": ("deletes under a group cap",),
    "group_is_due": ("deletes under a group cap",),
    "override_is_unchanged": ("fifo overrides during slow sends",),
    "a group's tokens are not taken": (
        "group rate",
        "model.group_limits.GroupLimits.take",
        lambda _, bucket, *__: bucket,
    ),
    "an empty group forgets its rate": (
        "group rate",
        "groups.group.Group._updating_head",
        _forgetting_the_bucket,
    ),
    "an empty FIFO group forgets its rate": (
        "fifo group rate",
        "fifo.group_writes.encode_bucket",
        lambda _: "",
    ),
    "a group's cap ignores its permits": (
        "group cap",
        "groups.head.Head.allowance",
        lambda head, limits, now_ms, wanted: limits.tokens(head.bucket, now_ms, wanted),
    ),
    "a group's lease starts again without its permit": (
        "heartbeats under a group cap",
        "groups.lease_changes.may_revive",
        lambda *_: True,
    ),
    "a group's permit ends by any clock": (
        "heartbeats under a group cap",
        "groups.group.CLOCK_BOUND_MS",
        0,
    ),
}
