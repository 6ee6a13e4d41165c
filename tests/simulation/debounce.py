"""Queues in which a send replaces the waiting message with its id: scenarios, checks, mutants."""

from dataclasses import replace
from itertools import combinations

from tests.simulation.scenarios import DEDUPLICATION, EAGER_PARKING

DEBOUNCE = replace(
    DEDUPLICATION,
    name="debounce",
    weights={"send_replacing": 14, "send": 1, "consume": 6, "receive": 3, "cancel": 1, "get": 1},
    attributes={"DeduplicationMode": "replace"},
    delays_s=(0, 0, 0, 2),
    visibilities_s=(0, 3),
    transactions=0.2,
    knobs=EAGER_PARKING,
)
SCENARIOS = [DEBOUNCE, replace(DEBOUNCE, name="local debounce", is_local=True)]


def wrongly_replaced(queue):
    for life in queue.lives.values():
        for send, done in life.removals:
            if done and send.kind == "send":
                index = [each.replaced_id for each in send.answer].index(life.id)
                new_id = send.asked["messages"][index].deduplication_id
                if life.leases or new_id != life.message.deduplication_id:
                    yield life.id, life.send, send, *(each.receive for each in life.leases)


def not_replaced(queue):
    """Two messages with one id never both wait for their first delivery."""
    lives = [each for each in queue.lives.values() if each.message.deduplication_id]
    for pair in combinations(lives if "DeduplicationMode" in queue.attributes else (), 2):
        one, other = pair
        if one.message.deduplication_id != other.message.deduplication_id:
            continue
        start, end = min(one.send.start, other.send.start), max(one.send.end, other.send.end)
        if not queue.may_have_leased_unseen(start, end) and all(
            queue.was_there(life, end, end)
            and all(each.receive.start > end for each in life.leases)
            for life in pair
        ):
            yield one.send, other.send


QUEUE_CHECKS = [wrongly_replaced, not_replaced]
MUTANTS = {
    "no_replacement_since": ("debounce",),
    "a delivered message is replaced": (
        "debounce",
        "operations.replace._is_waiting",
        lambda _: True,
    ),
    "a waiting message is kept": (
        "local debounce",
        "operations.replace._is_waiting",
        lambda _: False,
    ),
}
