"""Constructs that deploy rowq."""

from rowq_cdk.base_queue import BaseQueue, DeadLetterQueue
from rowq_cdk.base_service import BaseService
from rowq_cdk.event_buffer import EventBuffer
from rowq_cdk.event_sources import QueueDestination, QueueSubscription, QueueTarget
from rowq_cdk.existing import ExistingStorage
from rowq_cdk.key import Key
from rowq_cdk.queue import Queue
from rowq_cdk.queue_settings import RateLimit, RedriveAllowPolicy, RetryBackoff
from rowq_cdk.service_construct import Service
from rowq_cdk.stack import RowqStack
from rowq_cdk.topic import BaseTopic, Topic
from rowq_cdk.webhook import Webhook

__all__ = [
    "BaseQueue",
    "BaseService",
    "BaseTopic",
    "DeadLetterQueue",
    "EventBuffer",
    "ExistingStorage",
    "Key",
    "Queue",
    "QueueDestination",
    "QueueSubscription",
    "QueueTarget",
    "RateLimit",
    "RedriveAllowPolicy",
    "RetryBackoff",
    "RowqStack",
    "Service",
    "Topic",
    "Webhook",
]
