"""Overwrites the old copies of rows that SQLite leaves in the unused middle of a page.

`secure_delete` zeroes a row when it is deleted. But when SQLite rebalances pages, it moves rows
without zeroing their old place, so about one deleted row in 200 could still be read. Only VACUUM
clears that space from SQL. sqlite.org/fileformat.html describes the layout of a page.
"""

import os
import struct
from collections.abc import Iterable

# The size of a b-tree page's header, by the page's first byte.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
# Other pages begin with a page number, whose first byte is below 2 in a file shorter than this.
_MAX_PAGES = 2 << 24
_LOCK_BYTE = 1 << 30
# The file's header says here how many bytes at the end of each page are not SQLite's to use.
_RESERVED_BYTES_OFFSET = 20


def zero_unused_space(descriptor: int, page_bytes: int, pages: Iterable[int]) -> bool:
    """Call this with the write lock, and the log fully checkpointed. Returns whether it wrote.

    It changes no byte that SQLite reads, so a crash during the write does no harm.
    """
    if os.fstat(descriptor).st_size >= _MAX_PAGES * page_bytes:
        return False
    usable_bytes = page_bytes - os.pread(descriptor, 1, _RESERVED_BYTES_OFFSET)[0]
    wrote = False
    for number in pages:
        if number == 1 or _is_pointer_map(number, page_bytes, usable_bytes):
            continue
        offset = (number - 1) * page_bytes
        page = os.pread(descriptor, page_bytes, offset)
        if len(page) < page_bytes or page[0] not in _HEADER_BYTES:
            continue
        cells, content_start = struct.unpack_from(">HH", page, 3)
        start = _HEADER_BYTES[page[0]] + 2 * cells
        if start < content_start <= usable_bytes:
            zeros = bytes(content_start - start)
            if page[start:content_start] != zeros:
                os.pwrite(descriptor, zeros, offset + start)
                wrote = True
    return wrote


def _is_pointer_map(number: int, page_bytes: int, usable_bytes: int) -> bool:
    """A pointer map can look like a b-tree page. If it falls on the lock page, it moves up one."""
    place = number - (number - 2) % (usable_bytes // 5 + 1)
    return number == (place + 1 if place == _LOCK_BYTE // page_bytes + 1 else place)
