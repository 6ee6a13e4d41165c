"""Reading the messages that were in a queue when a task started, in order or by their ids."""

from collections.abc import Sequence
from contextlib import aclosing

from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.core.iteration import CHUNK_BYTES, Cursor, read_chunk
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.fifo.iterate import group_at
from rowq.engine.fifo.pointer import as_pointer
from rowq.engine.model import ids
from rowq.engine.model.contents import SOURCE_ARN, Content
from rowq.engine.model.messages import State
from rowq.engine.operations.get_message import check_message_id, find_message
from rowq.engine.tasks.kind import Candidate, Candidates
from rowq.engine.tasks.task import MAX_IDS, Order, Task
from rowq.engine.timeline.rows import time_bound

# The messages, each with how far the task has come after it, and how far it has come after all.
_Found = tuple[list[tuple[str, StoredMessage]], str | None]


async def count_queued(source: QueueType, order: Order) -> tuple[Order, int]:
    """The order as it is to be stored, and about how many messages it covers."""
    if order.message_ids is None:
        counts = await source.count()
        return order, counts.visible + counts.delayed * order.kind.acts_on_live_queue
    if not 1 <= len(order.message_ids) <= MAX_IDS:
        raise InvalidParameterValue(f"MessageIds must list from 1 to {MAX_IDS} ids.")
    for message_id in order.message_ids:
        check_message_id(message_id)
    messages = await gather_all([find_message(source, each) for each in order.message_ids])
    # These ids say where the messages are stored, and sort in the order of arrival.
    stored_ids = sorted({each.stored_id for each in messages if each})
    return order._replace(message_ids=stored_ids), len(stored_ids)


async def read_queued(source: QueueType, task: Task, limit: int) -> Candidates:
    read = _next_in_queue if task.order.message_ids is None else _next_by_id
    found, reached = await read(source, task, limit)
    # A row that moved meanwhile is found twice, and a transaction can take a message only once.
    latest = {message.stored_id: message for _, message in found}
    found = [each for each in found if latest[each[1].stored_id] is each[1]]
    contents = await source.read_contents([message for _, message in found])
    now_ms = source.clock.now_ms()
    candidates = [
        Candidate(message, content, progress)
        for (progress, message), content in zip(found, contents, strict=True)
        if content and not _arrived_since(task, message, content, now_ms)
    ]
    return Candidates(candidates, reached)


async def _next_in_queue(source: QueueType, task: Task, limit: int) -> _Found:
    start = Cursor.decode(task.reached) if task.reached else None
    now_ms, blocked, is_live = source.clock.now_ms(), set(), task.order.kind.acts_on_live_queue

    def wanted(message: StoredMessage) -> bool:
        if is_live and _was_sent_since(task, message, now_ms):
            blocked.add(message.row.identity)
            return False
        if not (is_taken := _may_take(task, message, now_ms)) and not is_live:
            blocked.add(message.row.identity)
        return is_taken

    # Delayed messages, and parked ones that are backing off, lie beyond the present.
    before = "~" if is_live else time_bound(task.started_ms + 1)
    async with aclosing(source.iterate(start, before=before)) as entries:
        messages, reached = await read_chunk(entries, wanted, limit)
    if source.record.is_fifo and reached and group_at(reached) in blocked:
        # The rest of the group stays too, even if the lease that blocks it is about to end.
        reached = reached._replace(position=None)
    return (
        [(cursor.encode(), message) for cursor, message in messages],
        reached and reached.encode(),
    )


async def _next_by_id(source: QueueType, task: Task, limit: int) -> _Found:
    stored_ids: Sequence[str] = task.order.message_ids or ()
    start = int(task.reached or 0)
    end = min(start + limit, len(stored_ids))
    messages = await gather_all([source.find(each) for each in stored_ids[start:end]])
    now_ms, candidates, total_bytes = source.clock.now_ms(), [], 0
    for done, message in enumerate(messages, start + 1):
        if message and _may_take(task, message, now_ms):
            candidates.append((str(done), message))
            total_bytes += message.size_bytes
        if total_bytes >= CHUNK_BYTES:
            end = done
            break
    return (candidates, str(end) if end < len(stored_ids) else None)


def _may_take(task: Task, message: StoredMessage, now_ms: int) -> bool:
    """A FIFO dead letter also stays while an earlier one of its group is in flight."""
    if task.order.kind.acts_on_live_queue:
        return message.state(now_ms) is not State.IN_FLIGHT
    if not message.sequence:
        return message.state(now_ms) is State.AVAILABLE
    delivered = as_pointer(message.row).progress.delivered
    return all(each.until_ms <= now_ms for each in delivered if each.sequence <= message.sequence)


def _was_sent_since(task: Task, message: StoredMessage, now_ms: int) -> bool:
    """A message that seems to come from the future was sent before the clock was corrected."""
    return message.sent_ms > task.started_ms and not is_future(message.sent_ms, now_ms)


def _arrived_since(task: Task, message: StoredMessage, content: Content, now_ms: int) -> bool:
    if message.sequence or is_future(message.sent_ms, now_ms):
        return _was_sent_since(task, message, now_ms)
    if task.order.kind.acts_on_live_queue and SOURCE_ARN not in content.system_attributes:
        return _was_sent_since(task, message, now_ms)
    # A message that this task moved can only come back as a dead letter, or by being redriven here.
    may_be_own = SOURCE_ARN in content.system_attributes or task.order.destination is None
    arrival, start = (
        ids.age_order(ids.row_and_slot(each)[0]) for each in (message.stored_id, task.id)
    )
    return may_be_own and arrival > start
