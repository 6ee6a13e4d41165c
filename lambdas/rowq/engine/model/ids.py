"""Row ids and message ids. An id contains its message's key, so a lookup by id needs no index.

In a standard queue a message id is a version 7 UUID. Its hex digits are the due time (12), the
version (1), the lane (3), the variant with a serial number (15), and the slot (1). Without the
slot, it is the row's id. A limited group's row has the start of the group's number in place of the
lane and of the serial number's start. In a FIFO queue a message id is a version 8 UUID that holds
the sequence number (13 digits) and the group's digest (17).
"""

import functools
import re
from random import Random

ROW_ID_DIGITS = 31
GROUP_DIGITS = 17
_VARIANT = 0b10 << 58
# The variant's digit in the id of a limited group's row. No serial number reaches it.
_GROUPED = "b"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class RowIds:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._now_ms = 0
        self._serial = 0

    def new(self, now_ms: int, *, due_ms: int, lane: int) -> str:
        return row_id(due_ms, lane, self.next_serial(now_ms))

    def next_serial(self, now_ms: int) -> int:
        # Counting up within a millisecond keeps one sender's messages in their order.
        self._serial = self._serial + 1 if now_ms == self._now_ms else self._rng.getrandbits(57)
        self._now_ms = now_ms
        return self._serial


def row_id(due_ms: int, lane: int, serial: int) -> str:
    return f"{due_ms:012x}7{lane:03x}{_VARIANT | serial:x}"


def group_prefix(group_number: int) -> str:
    """The part of a limited group's number that the ids of its rows have room for."""
    return f"{group_number:016x}"[:5]


def grouped_row_id(due_ms: int, group_number: int, serial: int) -> str:
    prefix = group_prefix(group_number)
    return f"{due_ms:012x}7{prefix[:3]}{_GROUPED}{prefix[3:]}{serial % 2**48:012x}"


def is_grouped(row_id: str) -> bool:
    return row_id[16] == _GROUPED


def group_prefix_of(row_id: str) -> str:
    return row_id[13:16] + row_id[17:19]


def lane_of(row_id: str) -> int:
    return int(row_id[13:16], 16)


def with_owner_mark(row_id: str) -> str:
    """Mark the id of a FIFO batch's blob, to show that an item records its group and batch."""
    return f"{row_id[:12]}8{row_id[13:]}"


def has_owner_mark(row_id: str) -> bool:
    return row_id[12] == "8"


def age_order(row_id: str) -> str:
    """Return a key that sorts row ids by due time and serial number, ignoring their lanes."""
    return row_id[:12] + row_id[-12:]


def message_id(row_id: str, slot: int) -> str:
    return f"{_dashed(row_id)}{slot}"


def fifo_message_id(group: str, sequence: int) -> str:
    digits = f"{sequence:013x}{group}"
    return _dashed(f"{digits[:12]}8{digits[12:15]}8{digits[15:]}")


def is_message_id(text: str) -> bool:
    return bool(_UUID.fullmatch(text))


def row_and_slot(message_id: str) -> tuple[str, int]:
    digits = message_id.replace("-", "")
    return digits[:-1], int(digits[-1], 16)


def group_and_sequence(message_id: str) -> tuple[str, int]:
    digits = message_id.replace("-", "")
    digits = digits[:12] + digits[13:16] + digits[17:]
    return digits[-GROUP_DIGITS:], int(digits[:-GROUP_DIGITS], 16)


@functools.lru_cache(maxsize=64)  # The messages of a row come one after another.
def _dashed(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
