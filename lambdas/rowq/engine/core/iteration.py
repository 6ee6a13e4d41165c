"""Going through a queue's messages in bounded chunks. Each queue type has its own `iterate`."""

import re
from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.core.stored_message import StoredMessage

# A chunk ends after this many entries, or this much content, even if it has few messages.
CHUNK_ENTRIES = 500
CHUNK_BYTES = 4_600_000
# A row that is moved gets a key no earlier than this before the move, even by a slow process.
MOVE_MARGIN_MS = 30_000

_PLACE = re.compile(r"([0-9]{1,20})_([0-9a-f.]{0,44})_([0-9]{0,17})(?:_([0-9a-f]{1,12})_([01]))?")


class Cursor(NamedTuple):
    """A place in a queue: everything up to here has been seen. Encoded, it is a `NextToken`."""

    lane: int
    sort: str
    # Within that row or group. None if all of it has been seen.
    position: int | None = None
    # Only for an iteration that reads a lane again, for the rows moved back since it started.
    started_ms: int = 0
    is_second_pass: bool = False

    def encode(self) -> str:
        text = f"{self.lane}_{self.sort}_{'' if self.position is None else self.position}"
        return f"{text}_{self.started_ms:x}_{self.is_second_pass:d}" if self.started_ms else text

    @classmethod
    def decode(cls, token: str) -> "Cursor":
        if not (match := _PLACE.fullmatch(token)):
            raise InvalidParameterValue("Invalid NextToken value.")
        position = int(match[3]) if match[3] else None
        return cls(int(match[1]), match[2], position, int(match[4] or "0", 16), match[5] == "1")


# Each message with the cursor just after it. A cursor without a message only marks progress.
Entries = AsyncGenerator[tuple[Cursor, StoredMessage | None], None]


class Chunk(NamedTuple):
    messages: list[tuple[Cursor, StoredMessage]]
    # None at the end of the queue.
    reached: Cursor | None


async def read_chunk(
    entries: Entries, wanted: Callable[[StoredMessage], bool], limit: int
) -> Chunk:
    messages: list[tuple[Cursor, StoredMessage]] = []
    count = size_bytes = 0
    async for cursor, message in entries:
        count += 1
        if message and wanted(message):
            messages.append((cursor, message))
            size_bytes += message.size_bytes
        if len(messages) == limit or count == CHUNK_ENTRIES or size_bytes >= CHUNK_BYTES:
            return Chunk(messages, cursor)
    return Chunk(messages, None)
