"""The library for asyncio. Start with `async with rowq.aio.connect() as client`.

Errors, `Defer`, `Reject`, `Outgoing` and the types of results are those of `rowq` itself.
"""

from rowq.client.aio.access import Access
from rowq.client.aio.client import Client
from rowq.client.aio.connection import connect
from rowq.client.aio.message import Message, Peeked
from rowq.client.aio.move_tasks import MoveTask
from rowq.client.aio.queue import Page, Queue
from rowq.client.aio.runtime import Stream
from rowq.client.aio.topics import Topic
from rowq.client.aio.transactions import Transaction
from rowq.client.aio.worker import Worker

__all__ = [
    "Access",
    "Client",
    "Message",
    "MoveTask",
    "Page",
    "Peeked",
    "Queue",
    "Stream",
    "Topic",
    "Transaction",
    "Worker",
    "connect",
]
