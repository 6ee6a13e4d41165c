"""The store on a SQLite file, for a single process."""

from rowq.store.sqlite.store import SqliteStore
