"""FIFO queues: a log for each group, and its pointer on the timeline. It is a `Kind`."""

from rowq.engine.fifo.counting import count
from rowq.engine.fifo.finding import find, holding, messages, parse
from rowq.engine.fifo.leasing import clear, handles, hides_message, lease, park, redate
from rowq.engine.fifo.sending import append, lane_of, send
from rowq.engine.fifo.settling import delete, remove, revise
from rowq.engine.fifo.walking import walk

ROWS_HIDE_MESSAGES = True

__all__ = [
    "ROWS_HIDE_MESSAGES",
    "append",
    "clear",
    "count",
    "delete",
    "find",
    "handles",
    "hides_message",
    "holding",
    "lane_of",
    "lease",
    "messages",
    "park",
    "parse",
    "redate",
    "remove",
    "revise",
    "send",
    "walk",
]
