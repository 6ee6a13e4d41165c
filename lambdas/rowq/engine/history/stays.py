"""A stay is the part of a message's history that took place in one queue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rowq.engine.archive.reader import Archive
from rowq.engine.core.queue_type import QueueType
from rowq.engine.failures.listing import combined_failures, failures_of
from rowq.engine.history.redrive_links import Arrival, read_link
from rowq.engine.model.contents import REPLAY_OF
from rowq.engine.model.events import Event
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.operations.dead_letter import stored_id_of


@dataclass
class Stay:
    arrival: Arrival
    # The failures in earlier queues that the message brought with it.
    earlier_failures: Sequence[FailedDelivery] = ()
    # The failures in this queue. None if they are not known.
    failures: Sequence[FailedDelivery] | None = None
    # Its replays, and its redrive back from a dead-letter queue.
    copies: Sequence[Event] = ()
    ending: Event | None = None
    is_in_queue: bool = False
    # The id of the message that was redriven or replayed as this one, if that is known.
    copy_of: str | None = None


async def read_stay(queue: QueueType, message_id: str) -> Stay | None:
    """The id is either the one that the message is stored under, or a dead letter's original id."""
    if stay := await _stay_at(queue, message_id):
        return stay
    stored_id = await stored_id_of(queue, message_id)
    stored_id = stored_id or await Archive(queue).stored_id_of(message_id)
    return await _stay_at(queue, stored_id) if stored_id else None


async def _stay_at(queue: QueueType, stored_id: str) -> Stay | None:
    """The queue is read first, so that a message which is leaving it is found in the archive."""
    archive, message, failures = Archive(queue), await queue.find(stored_id), None
    (content,) = await queue.read_contents([message]) if message else [None]
    if message and content:
        failures = await failures_of(queue, message, content)
    is_in_queue, archived = failures is not None, await archive.find(stored_id)
    if archived and not is_in_queue:
        message, (content,) = archived, await archive.read_contents([archived])
        failures = archived.failures(content) if content else None
    if message is None or content is None or failures is None:
        link = await read_link(queue, stored_id)
        return Stay(link[0], ending=link[1]) if link else None
    earlier = combined_failures(replace(message, lease=None), content, (), 0)
    return Stay(
        Arrival.of(message, content),
        earlier,
        [each for each in failures if each not in earlier],
        archived.copies if archived else (),
        archived.ending.event if archived and archived.ending and not is_in_queue else None,
        is_in_queue,
        (archived.copy_of if archived else None) or content.system_attributes.get(REPLAY_OF),
    )
