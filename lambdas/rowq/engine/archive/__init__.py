"""The archive: a copy of each message that a queue was sent, and what became of it."""
