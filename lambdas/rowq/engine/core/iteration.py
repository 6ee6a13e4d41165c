"""Going through a queue's messages a bounded stretch at a time. Each kind has its own `walk`."""

import re
from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.core.stored_message import StoredMessage

# A stretch ends after this many steps, or this much content, even if it has few messages.
STRETCH_STEPS = 500
STRETCH_BYTES = 4_600_000
# A row that is moved gets a key no earlier than this before the move, even by a slow process.
MOVE_MARGIN_MS = 30_000

_PLACE = re.compile(r"([0-9]{1,4})_([0-9a-f.]{0,44})_([0-9]{0,17})(?:_([0-9a-f]{1,12})_([01]))?")


class Cursor(NamedTuple):
    """How far a walk through a queue has come: what lies up to here has been seen."""

    lane: int
    sort: str
    # Within that row or group. None if all of it has been seen.
    position: int | None = None
    # Only for a walk that reads a lane again, for the rows moved back since it started.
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


Entries = AsyncGenerator[tuple[Cursor, StoredMessage | None], None]


class Stretch(NamedTuple):
    messages: list[tuple[Cursor, StoredMessage]]
    # None at the end of the queue.
    reached: Cursor | None


async def next_stretch(
    stops: Entries, wanted: Callable[[StoredMessage], bool], limit: int
) -> Stretch:
    messages: list[tuple[Cursor, StoredMessage]] = []
    steps = size = 0
    async for place, found in stops:
        steps += 1
        if found and wanted(found):
            messages.append((place, found))
            size += found.size_bytes
        if len(messages) == limit or steps == STRETCH_STEPS or size >= STRETCH_BYTES:
            return Stretch(messages, place)
    return Stretch(messages, None)
