"""Looking at a queue's messages without leasing them, and cancelling one."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from typing import NamedTuple

from rowq.engine.base.errors import InvalidParameterValue, MessageInFlight, MessageNotFound
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import Cursor, next_stretch
from rowq.engine.core.queue_type import QueueType, ResponseBudget
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.model import ids
from rowq.engine.model.contents import PAYLOAD_SEAL, RECEIVES, Content
from rowq.engine.model.messages import Peeked, State
from rowq.engine.model.patterns import Pattern, record_of
from rowq.engine.model.queue import Queue
from rowq.engine.operations import deduplicate
from rowq.engine.operations.dead_letter import own_id_of
from rowq.engine.operations.read_contents import read_contents
from rowq.engine.timeline.rows import time_bound

MAX_PEEKED = 1_000
# One call goes no further than this, nor on for longer, and says where it got to.
MAX_STRETCHES = 20
MAX_LOOKING_MS = 5_000
# Bodies are read side by side, for this many messages at a time.
READ_AHEAD = 100
# What a message adds to an answer besides its content, on the scale of `ResponseBudget`.
ENVELOPE_BYTES = 250


class Page(NamedTuple):
    messages: list[Peeked]
    next_token: str | None


class Selection(NamedTuple):
    state: State | None = None
    pattern: Pattern | None = None


async def peek(
    context: EngineContext,
    queue_type: QueueType,
    queue: Queue,
    selection: Selection,
    *,
    limit: int,
    token: str | None,
) -> Page:
    """A page may be short, or empty, without being the last."""
    if not 1 <= limit <= MAX_PEEKED:
        raise InvalidParameterValue.of("MaxResults", limit, f"Must be from 1 to {MAX_PEEKED}.")
    (state, pattern), now_ms = selection, context.clock.now_ms()
    seen = Cursor.decode(token) if token else None
    peeked: dict[str, Peeked] = {}
    budget = ResponseBudget(limit)
    async with aclosing(
        queue_type.walk(context, queue, seen, **_bounds(queue, state, now_ms))
    ) as stops:
        for _ in range(MAX_STRETCHES):
            # One more than will fit, to learn whether this page is the last.
            ahead = READ_AHEAD if pattern else min(READ_AHEAD, budget.messages + 1)
            stretch = await next_stretch(stops, lambda f: state in (None, f.state(now_ms)), ahead)
            contents = await read_contents(
                context, queue_type, queue, [found for _, found in stretch.messages]
            )
            for (place, found), content in zip(stretch.messages, contents, strict=True):
                if pattern:
                    await asyncio.sleep(0)  # Matching takes CPU time, so other requests get a turn.
                if content and found.own_id not in peeked and matches(pattern, found, content):
                    if not budget.take(found.size_bytes + ENVELOPE_BYTES):
                        return Page(list(peeked.values()), seen and seen.encode())
                    peeked[found.own_id] = _peeked(found, content, now_ms)
                seen = place
            seen = stretch.reached
            if seen is None or context.clock.now_ms() >= now_ms + MAX_LOOKING_MS:
                break
    return Page(list(peeked.values()), seen and seen.encode())


async def get(
    context: EngineContext, queue_type: QueueType, queue: Queue, message_id: str
) -> Peeked:
    found = await find(context, queue_type, queue, message_id)
    (content,) = await read_contents(context, queue_type, queue, [found]) if found else [None]
    if found is None or content is None:
        raise MessageNotFound
    return _peeked(found, content, context.clock.now_ms())


async def cancel(
    context: EngineContext, queue_type: QueueType, queue: Queue, message_id: str
) -> None:
    async def build(transaction: Transaction) -> None:
        found = await find(context, queue_type, queue, message_id)
        if found is None:
            raise MessageNotFound
        if found.state(context.clock.now_ms()) is State.IN_FLIGHT:
            raise MessageInFlight
        await queue_type.remove(transaction, queue, [found], served=False)
        if queue.deduplication_s:
            (content,) = await read_contents(context, queue_type, queue, [found])
            if content is None:
                raise MessageNotFound
            await deduplicate.release(transaction, queue, found.own_id, content)

    await atomically(context, build)


async def find(
    context: EngineContext, queue_type: QueueType, queue: Queue, message_id: str
) -> StoredMessage | None:
    check_message_ids([message_id])
    if found := await queue_type.find(context, queue, message_id):
        return found
    own_id = await own_id_of(context, queue, message_id)
    return await queue_type.find(context, queue, own_id) if own_id else None


def check_message_ids(message_ids: Sequence[str]) -> None:
    for text in message_ids:
        if not ids.is_message_id(text):
            raise InvalidParameterValue.of("MessageId", text, "It is not the id of a message.")


def matches(pattern: Pattern | None, found: StoredMessage, content: Content) -> bool:
    if pattern is None:
        return True
    message_id, system = found.describe(content)
    return pattern.matches(record_of(message_id, content.body, content.attributes, system))


def _peeked(found: StoredMessage, content: Content, now_ms: int) -> Peeked:
    message_id, system = found.describe(content)
    due_ms, receives = max(found.due_ms, found.sent_ms), int(system[RECEIVES])
    state, seal = found.state(now_ms), content.system_attributes.get(PAYLOAD_SEAL)
    return Peeked(
        message_id, content.body, content.attributes, system, state, due_ms, receives, seal
    )


def _bounds(queue: Queue, state: State | None, now_ms: int) -> dict[str, str]:
    """The side of now on which a standard queue keeps the messages in that state."""
    if queue.is_fifo or state not in (State.AVAILABLE, State.DELAYED):
        return {}
    return {"before" if state is State.AVAILABLE else "after": time_bound(now_ms + 1)}
