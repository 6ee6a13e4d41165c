"""The Python library. `rowq` itself offers the same names."""

from rowq.client.access import Access
from rowq.client.client import Client
from rowq.client.connection import connect
from rowq.client.errors import (
    AccessDenied,
    BatchError,
    ConditionFailed,
    ConfigurationError,
    InvalidRequest,
    LeaseLost,
    MessageInFlight,
    MessageNotFound,
    PayloadDamaged,
    QueueNotFound,
    Refused,
    RowqError,
    Unavailable,
)
from rowq.client.messages import Message, Outgoing, Page, Peeked, Sent
from rowq.client.move_tasks import MoveTask
from rowq.client.queue import Counts, Queue, Stats
from rowq.client.transactions import Transaction
from rowq.client.worker import Worker
from rowq.engine import Attribute, State

__all__ = [
    "Access",
    "AccessDenied",
    "Attribute",
    "BatchError",
    "Client",
    "ConditionFailed",
    "ConfigurationError",
    "Counts",
    "InvalidRequest",
    "LeaseLost",
    "Message",
    "MessageInFlight",
    "MessageNotFound",
    "MoveTask",
    "Outgoing",
    "Page",
    "PayloadDamaged",
    "Peeked",
    "Queue",
    "QueueNotFound",
    "Refused",
    "RowqError",
    "Sent",
    "State",
    "Stats",
    "Transaction",
    "Unavailable",
    "Worker",
    "connect",
]
