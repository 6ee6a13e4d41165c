"""Where a task sends its messages, and appending them there."""

from collections.abc import Sequence

from rowq.engine.base.errors import (
    InvalidParameterValue,
    QueueDoesNotExist,
    ResourceNotFoundException,
)
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import Queue
from rowq.engine.operations.dead_letter import as_new_message
from rowq.engine.operations.payload_references import record_move
from rowq.engine.queues.repository import QueueRepository
from rowq.engine.tasks.kind import Candidate
from rowq.engine.timeline.rows import SENDER


async def existing_queue(queues: QueueRepository, name: str, parameter: str) -> Queue:
    try:
        return await queues.fresh(name)
    except QueueDoesNotExist:
        raise ResourceNotFoundException(
            f"The resource that you specified for the {parameter} parameter doesn't exist."
        ) from None


async def check_destination(queues: QueueRepository, source: Queue, name: str) -> None:
    if (await existing_queue(queues, name, "DestinationArn")).is_fifo != source.is_fifo:
        raise InvalidParameterValue("The destination must be the same type of queue as the source.")


def copy_of(candidate: Candidate) -> PendingMessage:
    sender = candidate.message.content_row.item[SENDER]
    return PendingMessage(as_new_message(candidate.content), sender)


async def append_copies(
    transaction: Transaction,
    source: QueueType,
    destination: QueueType,
    copies: Sequence[PendingMessage],
) -> list[Sent]:
    """The copies are not deduplicated, because each repeats its original on purpose."""
    arrivals = await destination.append(transaction, copies)
    record_move(transaction, source, destination, copies, arrivals)
    return arrivals
