"""Where a task sends its messages, and appending them there."""

from collections.abc import Mapping, Sequence

from rowq.engine.archive.writer import archive_arrivals
from rowq.engine.base.errors import (
    InvalidParameterValue,
    QueueDoesNotExist,
    ResourceNotFoundException,
)
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.contents import Content
from rowq.engine.model.events import Place
from rowq.engine.model.queue import Queue
from rowq.engine.operations.dead_letter import as_new_message
from rowq.engine.operations.payload_references import record_move
from rowq.engine.queues.repository import QueueRepository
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


def copy_of(message: StoredMessage, content: Content) -> PendingMessage:
    return PendingMessage(as_new_message(content), message.content_row.item[SENDER])


async def append_copies(
    transaction: Transaction,
    source: QueueType,
    destination: QueueType,
    copies: Sequence[PendingMessage],
    originals: Mapping[PendingMessage, str],
) -> list[Place]:
    """The copies are not deduplicated, because each repeats its original on purpose.

    `originals` has the id of each copy's original, if that was a message of the destination.
    """
    arrivals = await destination.append(transaction, copies)
    record_move(transaction, source, destination, copies, arrivals)
    await archive_arrivals(transaction, destination, copies, arrivals, originals)
    return [Place(destination.name, each.message_id) for each in arrivals]
