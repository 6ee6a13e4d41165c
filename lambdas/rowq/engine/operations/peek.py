"""PeekMessages: reading a page of a queue's messages without leasing them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

from rowq.engine.base.clock import Clock
from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.core.iteration import Cursor, Entries, read_chunk
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import ResponseBudget
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.failures.listing import failures_of_all
from rowq.engine.model.contents import Content
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.model.messages import Peeked, State
from rowq.engine.model.patterns import Pattern, record_of
from rowq.engine.operations.get_message import as_peeked
from rowq.engine.timeline.rows import time_bound

MAX_PEEKED = 1_000
# One call reads no more than this, and for no longer, and then says where it got to.
MAX_CHUNKS = 20
TIMEOUT_MS = 5_000
# Bodies are read concurrently, for this many messages at a time.
READ_AHEAD = 100
# What a message adds to a response besides its content.
ENVELOPE_BYTES = 250
FAILURE_ENVELOPE_BYTES = 30


class Page(NamedTuple):
    messages: list[Peeked]
    next_token: str | None


class Details(NamedTuple):
    # None if the message has gone since it was listed.
    content: Content | None
    failures: Sequence[FailedDelivery]


async def peek(
    queue: QueueType, state: State | None, pattern: Pattern | None, *, limit: int, token: str | None
) -> Page:
    now_ms, start = queue.clock.now_ms(), Cursor.decode(token) if token else None

    async def read_details(messages: Sequence[StoredMessage]) -> list[Details]:
        contents = await queue.read_contents(messages)
        return [*map(Details, contents, await failures_of_all(queue, messages, contents))]

    async with aclosing(queue.iterate(start, **_bounds(state, now_ms))) as entries:
        return await read_page(entries, read_details, pattern, queue.clock, limit, start, state)


async def read_page(
    entries: Entries,
    read_details: Callable[[Sequence[StoredMessage]], Awaitable[list[Details]]],
    pattern: Pattern | None,
    clock: Clock,
    limit: int,
    seen: Cursor | None,
    state: State | None = None,
) -> Page:
    """`entries` begin after `seen`. A page may be short, or empty, without being the last."""
    if not 1 <= limit <= MAX_PEEKED:
        raise InvalidParameterValue.of("MaxResults", limit, f"Must be from 1 to {MAX_PEEKED}.")
    now_ms, budget, peeked = clock.now_ms(), ResponseBudget(limit), dict[str, Peeked]()
    for _ in range(MAX_CHUNKS):
        # Read one more than will fit, to learn whether this page is the last.
        ahead = READ_AHEAD if pattern else min(READ_AHEAD, budget.messages + 1)
        chunk = await read_chunk(entries, lambda each: state in (None, each.state(now_ms)), ahead)
        details = await read_details([message for _, message in chunk.messages])
        for (cursor, message), (content, failed) in zip(chunk.messages, details, strict=True):
            if (
                content
                and message.stored_id not in peeked
                and await matches(pattern, message, content, failed)
            ):
                if not budget.take(_response_bytes(message, failed)):
                    return Page(list(peeked.values()), seen and seen.encode())
                peeked[message.stored_id] = as_peeked(message, content, now_ms, failed)
            seen = cursor
        seen = chunk.reached
        if seen is None or clock.now_ms() >= now_ms + TIMEOUT_MS:
            break
    return Page(list(peeked.values()), seen and seen.encode())


async def matches(
    pattern: Pattern | None,
    message: StoredMessage,
    content: Content,
    failures: Sequence[FailedDelivery] = (),
) -> bool:
    if pattern is None:
        return True
    await asyncio.sleep(0)  # Matching takes CPU time, so other requests get a turn.
    message_id, system = message.describe(content)
    record = record_of(message_id, content.body, content.attributes, system)
    if failures and pattern.names_failures:
        record |= {"error": failures[-1].error, "cause": failures[-1].cause}
    return pattern.matches(record)


def _response_bytes(message: StoredMessage, failures: Sequence[FailedDelivery]) -> int:
    # An error is returned with its cause, which is mostly a part of it.
    failure_bytes = sum(2 * len(each.error.encode()) + FAILURE_ENVELOPE_BYTES for each in failures)
    return message.size_bytes + ENVELOPE_BYTES + failure_bytes


def _bounds(state: State | None, now_ms: int) -> dict[str, str]:
    """A standard queue keeps available messages before now, and delayed ones after."""
    if state not in (State.AVAILABLE, State.DELAYED):
        return {}
    return {"before" if state is State.AVAILABLE else "after": time_bound(now_ms + 1)}
