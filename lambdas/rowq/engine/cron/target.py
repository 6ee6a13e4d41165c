"""Adding occurrences to a queue. This is the only step that knows what a job sends to."""

from collections.abc import Sequence

from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model import validation
from rowq.engine.model.messages import Outgoing
from rowq.engine.model.queue import Queue
from rowq.engine.operations.deduplicate import append_once

SENDER = "rowq.cron"


def check_message(queue: Queue, message: Outgoing) -> None:
    if error := validation.message_errors(queue, [message]).get(0):
        raise error


async def append_occurrences(
    context: EngineContext,
    open_queue: OpenQueue,
    transaction: Transaction,
    record: Queue,
    messages: Sequence[Outgoing],
) -> None:
    queue = open_queue(await context.lifecycle.ready_for_tenants(record, messages))
    await queue.use_new_lanes()
    pending = [PendingMessage.of(queue.record, each, SENDER) for each in messages]
    for each in pending:
        # The job's record prevents repeats, and no sender's id may suppress an occurrence.
        each.deduplication_id = None
    await append_once(transaction, queue, pending)
