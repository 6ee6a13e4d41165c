"""FIFO queues: a log for each group, and its pointer on the timeline. It is a `QueueType`."""

from rowq.engine.fifo.count import count
from rowq.engine.fifo.delete import delete, remove, revise
from rowq.engine.fifo.find import find, holding, messages, parse
from rowq.engine.fifo.iterate import walk
from rowq.engine.fifo.lease import clear, handles, hides_message, lease, park, redate
from rowq.engine.fifo.send import append, lane_of, send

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
