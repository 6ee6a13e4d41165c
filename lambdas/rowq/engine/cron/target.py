"""What a job sends to: a queue or a topic. No other step knows the difference."""

from collections.abc import Sequence

from rowq.engine.base.limits import MAX_BATCH
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.transaction import Transaction
from rowq.engine.model import validation
from rowq.engine.model.messages import Outgoing
from rowq.engine.model.queue import Queue
from rowq.engine.operations.send import append_valid
from rowq.engine.topics.notification import Publication, validated
from rowq.engine.topics.service import Topics
from rowq.engine.topics.topic import Topic, topic_in_target, topic_target

SENDER = "rowq.cron"


Target = Queue | Topic


def name_of(target: Target) -> str:
    return topic_target(target.name) if isinstance(target, Topic) else target.name


def occurrences_at_once(name: str) -> int:
    """A topic's copies of one occurrence may need a whole transaction."""
    return 1 if topic_in_target(name) else MAX_BATCH


def check_message(target: Target, message: Outgoing) -> None:
    if isinstance(target, Topic):
        validated(target, Publication(message))
    elif error := validation.message_errors(target, [message]).get(0):
        raise error


class Targets:
    def __init__(self, context: EngineContext, open_queue: OpenQueue, topics: Topics) -> None:
        self._context = context
        self._open_queue = open_queue
        self._topics = topics

    async def get(self, name: str) -> Target:
        topic = topic_in_target(name)
        return await (self._topics.get(topic) if topic else self._context.queues.fresh(name))

    async def find(self, name: str) -> Target | None:
        if topic := topic_in_target(name):
            return await self._topics.find(topic)
        return await self._context.queues.find(name, fresh=True)

    async def ready(self, name: str) -> Target:
        """The target as a sender knows it, which may be from a cache."""
        if topic := topic_in_target(name):
            return await self._topics.cached(topic)
        return await self._context.lifecycle.ready_for_sends(name)

    async def append(
        self, transaction: Transaction, target: Target, messages: Sequence[Outgoing]
    ) -> None:
        if isinstance(target, Topic):
            publications = [Publication(each) for each in messages]
            await self._topics.append(transaction, target, publications, sender_id=SENDER)
        else:
            lifecycle = self._context.lifecycle
            await append_valid(transaction, lifecycle, self._open_queue, target, messages, SENDER)
