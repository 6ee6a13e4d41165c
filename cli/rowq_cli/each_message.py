"""Reading each message of a queue once, in bounded memory. `Queue.peek` remembers every id."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime

import rowq


def each_message(
    queue: rowq.Queue,
    state: str | None,
    pattern: str | None,
    page_size: int,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Iterator[rowq.Peeked]:
    """A message that is received meanwhile moves, and can be on two pages. Repeats are skipped."""
    token = None
    # A database with no name is a temporary file. If the caller stops early, the garbage collector
    # closes it, on any thread.
    with closing(sqlite3.connect("", check_same_thread=False)) as seen:
        seen.execute("CREATE TABLE seen (id TEXT PRIMARY KEY) WITHOUT ROWID")
        while True:
            page, token = queue.peek_page(
                state=state, filter=pattern, since=since, until=until, limit=page_size, token=token
            )
            for message in page:
                if seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", [message.id]).rowcount:
                    yield message
            if token is None:
                return
