"""Reading archived messages without replaying them: a page of a period, or one by its id."""

from collections.abc import Sequence
from contextlib import aclosing, suppress

from rowq.engine.archive.archived_message import ArchivedMessage
from rowq.engine.archive.reader import Archive, Period
from rowq.engine.base.errors import MessageNotFound
from rowq.engine.core.iteration import Cursor
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model.messages import Peeked
from rowq.engine.model.patterns import Pattern
from rowq.engine.operations.get_message import as_peeked, get_message
from rowq.engine.operations.peek import Details, Page, read_page


async def peek_archive(
    queue: QueueType, period: Period, pattern: Pattern | None, *, limit: int, token: str | None
) -> Page:
    archive, start = Archive(queue), Cursor.decode(token) if token else None
    archive.require()
    period.check()
    async with aclosing(archive.iterate(period, start)) as entries:
        return await read_page(
            entries, lambda found: details_of(archive, found), pattern, queue.clock, limit, start
        )


async def details_of(archive: Archive, messages: Sequence[StoredMessage]) -> list[Details]:
    contents = await archive.read_contents(messages)
    return [
        Details(content, each.failures(content) if content else ())
        for each, content in zip(messages, contents, strict=True)
        if isinstance(each, ArchivedMessage)
    ]


async def get_live_or_archived(queue: QueueType, message_id: str) -> Peeked:
    with suppress(MessageNotFound):
        return await get_message(queue, message_id)
    archive = Archive(queue)
    message = await archive.find(message_id)
    if message is None and (stored_id := await archive.stored_id_of(message_id)):
        message = await archive.find(stored_id)
    (content,) = await archive.read_contents([message]) if message else [None]
    if message is None or content is None:
        raise MessageNotFound
    return as_peeked(message, content, queue.clock.now_ms(), message.failures(content))
