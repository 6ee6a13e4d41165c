"""The Python library. These names can also be imported from `rowq` itself."""

from rowq.client.cron_jobs import CronJob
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
    TopicNotFound,
    Unavailable,
)
from rowq.client.groups import Group
from rowq.client.history import Event, History
from rowq.client.messages import FailedDelivery, Outgoing, Sent
from rowq.client.outcomes import Defer, Drained, Reject
from rowq.client.records import process_records
from rowq.client.stats import Counts, Stats
from rowq.client.sync.access import Access
from rowq.client.sync.client import Client
from rowq.client.sync.connection import connect
from rowq.client.sync.message import Message, Peeked
from rowq.client.sync.move_tasks import MoveTask
from rowq.client.sync.queue import Page, Queue
from rowq.client.sync.topics import Topic
from rowq.client.sync.transactions import Transaction
from rowq.client.sync.worker import Worker
from rowq.client.topics import Subscription
from rowq.client.tracing import process_span
from rowq.client.webhooks import Webhook
from rowq.engine import Attribute, EventType, FailureType, State

__all__ = [
    "Access",
    "AccessDenied",
    "Attribute",
    "BatchError",
    "Client",
    "ConditionFailed",
    "ConfigurationError",
    "Counts",
    "CronJob",
    "Defer",
    "Drained",
    "Event",
    "EventType",
    "FailedDelivery",
    "FailureType",
    "Group",
    "History",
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
    "Reject",
    "RowqError",
    "Sent",
    "State",
    "Stats",
    "Subscription",
    "Topic",
    "TopicNotFound",
    "Transaction",
    "Unavailable",
    "Webhook",
    "Worker",
    "connect",
    "process_records",
    "process_span",
]
