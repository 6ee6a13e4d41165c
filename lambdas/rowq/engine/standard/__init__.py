"""Standard queues: messages lie on the timeline itself. This package is a `Kind`."""

from rowq.engine.standard.finding import count, find, holding, messages, parse
from rowq.engine.standard.leasing import clear, handles, hides_message, lease, park, redate
from rowq.engine.standard.sending import append, lane_of, send
from rowq.engine.standard.settling import delete, remove, revise
from rowq.engine.standard.walking import walk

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
