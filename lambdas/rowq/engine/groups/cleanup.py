"""Clearing the front of a limited group's lane, a step at each of the group's turns."""

from collections.abc import Sequence

from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import DeadLetterRule
from rowq.engine.groups.front import Front
from rowq.engine.groups.group import Group
from rowq.engine.groups.lease_changes import is_in_flight, move_row
from rowq.engine.operations.maintenance.obstacles import (
    STEP_ROWS,
    is_worth_parking,
    remove_obstacles,
)
from rowq.engine.operations.receive_cleanup import FREE_ROWS
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.scan import Obstacles

# A step moves more rows than the ten that a turn can lease, so that clean-up keeps up.
MOVED_ROWS = 16
# This is above the highest cap, so the rows of a capped group are not parked while in flight.
MAX_LEASED_IN_PLACE = 128


async def clear_front(queue: QueueType, front: Front, rule: DeadLetterRule) -> bool:
    """Returns False if the step has to be tried again."""
    step = Obstacles()
    step.expired = front.obstacles.expired[:STEP_ROWS]
    step.exhausted = front.obstacles.exhausted[:MOVED_ROWS]
    is_done = await remove_obstacles(queue, rule, step)
    for row in front.misdated[:MOVED_ROWS]:
        await queue.best_effort("correct a message's date", queue.correct_date(row))
    if rows := _rows_to_park(front, queue.clock.now_ms()):
        await queue.best_effort("park a leased message", park_together(queue, front.group, rows))
    return is_done


async def park_together(queue: QueueType, group: Group, rows: Sequence[Row]) -> list[Row]:
    """Park the rows in one transaction, because several would conflict on the group's head."""
    with queue.transaction() as transaction:
        parked = [move_row(transaction, row, {}, None, queue.clock.now_ms()) for row in rows]
        transaction.write(group.noting_row_move())
        await transaction.commit(before_ms=min(row.last_parking_ms() for row in rows))
    return parked


def _rows_to_park(front: Front, now_ms: int) -> list[Row]:
    """Rows in flight will soon be deleted, so they stay unless there are very many."""
    rows = [Row(each.key, each.item) for each in front.obstacles.leased]
    if len(rows) < MAX_LEASED_IN_PLACE and not front.is_crowded:
        rows = [row for row in rows if not any(is_in_flight(row, s, now_ms) for s in row.slots)]
        rows = rows if len(rows) > FREE_ROWS else []
    return [row for row in reversed(rows) if is_worth_parking(row, now_ms)][:MOVED_ROWS]
