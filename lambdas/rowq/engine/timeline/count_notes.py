"""The note by which a write to a FIFO group tells the counters what it added and removed.

Neither a head nor a pointer lists its group's messages, so a stream record of either could not
show that by itself. Each change to a group puts one note, on the head or else on the pointer.
"""

import json
from collections.abc import Mapping

from rowq.store import Item

NOTE = "d"
# A pointer's handed-out messages, as `Progress.to_item` stores them.
DELIVERED = "w"


def write_note(amounts: Mapping[int, int], nonce: int) -> Item:
    """`amounts` are by the second of the messages' sequence numbers.

    The nonce tells a new note from an equal one that an earlier write has left on the item.
    """
    entries = [f"{second:x}:{amount}" for second, amount in amounts.items() if amount]
    return {NOTE: " ".join([f"{nonce:x}", *entries])} if entries else {}


def read_note(before: Item | None, after: Item | None) -> dict[int, int]:
    note = (after or {}).get(NOTE)
    if not note or note == (before or {}).get(NOTE):
        return {}
    entries = (entry.split(":") for entry in note.split()[1:])
    return {int(second, 16): int(amount) for second, amount in entries}


def lease_ends_ms(pointer: Item) -> list[int]:
    """Leases need no note, because the pointer lists them."""
    return [until_ms for _, _, _, until_ms in json.loads(pointer[DELIVERED])]
