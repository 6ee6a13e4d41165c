"""Standard queues: messages lie on the timeline itself. This package is a `QueueType`."""

from rowq.engine.standard.delete import delete, remove, revise
from rowq.engine.standard.find import count, find, holding, messages, parse
from rowq.engine.standard.iterate import walk
from rowq.engine.standard.lease import clear, handles, hides_message, lease, park, redate
from rowq.engine.standard.send import append, lane_of, send

ROWS_HIDE_MESSAGES = False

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
