"""A message's relatives: its original, and the copies that redrives and replays made of that."""

from collections import deque
from collections.abc import AsyncGenerator

from rowq.engine.archive.archived_message import ArchivedMessage
from rowq.engine.archive.reader import Archive

# These bound the reads for one message.
MAX_GENERATIONS = 20
MAX_RELATIVES = 200


async def senior_relatives(
    archive: Archive, message: ArchivedMessage, queue_name: str
) -> AsyncGenerator[ArchivedMessage, None]:
    """The relatives that rank before `message`: by generation, and then by when they were made.

    The order is the same from every relative. So among any set of relatives exactly one ranks
    first, and a replay sends only that one.
    """
    original = await _oldest_ancestor(archive, message)
    if original is message:
        return
    yield original
    waiting = deque(_copy_ids(original, queue_name))
    for _ in range(MAX_RELATIVES):
        if not waiting or (copy_id := waiting.popleft()) == message.stored_id:
            return
        if copy := await archive.find(copy_id):
            yield copy
            waiting += _copy_ids(copy, queue_name)


async def _oldest_ancestor(archive: Archive, message: ArchivedMessage) -> ArchivedMessage:
    for _ in range(MAX_GENERATIONS):
        if not (message.copy_of and (parent := await archive.find(message.copy_of))):
            break
        message = parent
    return message


def _copy_ids(message: ArchivedMessage, queue_name: str) -> list[str]:
    places = (each.destination for each in message.copies)
    return [each.message_id for each in places if each and each.queue == queue_name]
