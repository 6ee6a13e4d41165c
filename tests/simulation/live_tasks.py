"""Tasks that move or cancel messages beside the queue's consumers: scenarios, checks, mutants."""

from dataclasses import replace

from tests.simulation.scenarios import EAGER_PARKING, Scenario

_WEIGHTS = {"send": 12, "receive": 5, "consume": 4, "change_visibility": 2, "advance_moves": 6}
CANCELLING = Scenario(
    "cancel tasks",
    weights={**_WEIGHTS, "start_cancel": 1.5, "cancel_move": 0.2, "get": 2},
    second_weights={"consume": 1},
    operations_per_burst=100,
    sizes=(10, 10, 600),
    waits_s=(0,),
    pauses_ms=(10, 200),
    knobs={**EAGER_PARKING, "tasks.live_queue.Cancel.BATCH": 4},
)
MOVING = replace(
    CANCELLING,
    name="move tasks",
    weights={**_WEIGHTS, "start_move_out": 1.5, "cancel_move": 0.2},
    second_weights={"receive": 1, "consume": 1},
    second_share=0.3,
)
SCENARIOS = [CANCELLING, CANCELLING.fifo(), MOVING, MOVING.fifo()]


def left_by_a_task(queue):
    """A task that completes has taken each match that waited, never delivered, from its start."""
    for start in queue.of("start_cancel", "start_move"):
        end, status = queue.end_of_task(start)
        if status != "COMPLETED" or not start.asked.get("takes_numbered"):
            continue
        if queue.may_have_leased_unseen(0, end):
            continue
        for life in queue.lives.values():
            was_waiting = life.acknowledged and life.send.end + queue.timing.skew + 1 < start.start
            came_later = life.leases and all(each.receive.start > end for each in life.leases)
            if was_waiting and came_later and "number" in life.message.attributes:
                yield life.id, life.send, start, life.leases[0].receive


QUEUE_CHECKS = [left_by_a_task]
MUTANTS = {
    "a task cancels a message in flight": (
        "cancel tasks",
        "tasks.queued_messages._may_take",
        lambda *_: True,
    ),
    "a task cancels later messages": (
        "fifo cancel tasks",
        "tasks.queued_messages._was_sent_since",
        lambda *_: False,
    ),
    "a task takes only available messages": (
        "cancel tasks",
        "tasks.queued_messages._may_take",
        lambda task, message, now_ms: message.due_ms <= now_ms,
    ),
    "a moved message loses its delay": (
        "move tasks",
        "tasks.live_queue.Move._delay_left_s",
        lambda *_: 0,
    ),
}
