"""`Client`, a connection to one service."""

from collections.abc import AsyncIterator, Mapping
from typing import Any, Self

from rowq.client import values
from rowq.client.aio import transports
from rowq.client.aio.dead_letters import add_redrive_policy
from rowq.client.aio.paging import paged, queue_names
from rowq.client.aio.queue import Queue
from rowq.client.aio.topics import Topic
from rowq.client.aio.transactions import Transaction
from rowq.client.aio.unread import Unread
from rowq.client.tracing import traced_call
from rowq.client.transport import Members, url_of
from rowq.client.values import Setting


class Client:
    """A connection, made by `connect`. Share it, its queues and its messages freely."""

    def __init__(self, transport: transports.Transport) -> None:
        self.transport = transport
        self._unread: set[Unread] = set()

    def __repr__(self) -> str:
        return f"Client({self.transport!r})"

    async def __aenter__(self) -> Self:
        await transports.opened(self.transport, reopen=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        try:
            for unread in self._unread.copy():
                await unread.release()
        finally:
            await self.transport.close()

    async def call(self, action: str, /, **members: Any) -> Members:
        """Call any action of SQS, SNS or rowq, with the API's own parameter names."""
        transport = await transports.opened(self.transport)
        with traced_call(url_of(transport), action, members) as call:
            call.response = await transport.call(action, call.request)
        return call.response

    def queue(self, name: str) -> Queue:
        """Refer to a queue. This sends no request, so it does not check that the queue exists."""
        return Queue(self, name)

    def transaction(self) -> Transaction:
        """Use this as a context manager, which commits unless its block raises.

        It needs a direct client.
        """
        return Transaction(self)

    async def create_queue(
        self,
        name: str,
        /,
        *,
        tags: Mapping[str, str] | None = None,
        dead_letter_queue: Queue | str | None = None,
        max_receives: int | str | None = None,
        **attributes: Setting,
    ) -> Queue:
        """Create the queue, unless it exists with these attributes. `NAME.fifo` is FIFO.

        A message moves to `dead_letter_queue` after `max_receives` deliveries, by default 5. That
        queue is created if it is missing.
        """
        queue = self.queue(name)
        if queue.is_fifo:
            attributes.setdefault("FifoQueue", True)
        if dead_letter_queue is not None or max_receives is not None:
            await add_redrive_policy(queue, attributes, dead_letter_queue, max_receives)
        await self.call(
            "CreateQueue",
            QueueName=name,
            Attributes=values.settings(attributes),
            tags=dict(tags or {}),
        )
        return queue

    async def queues(self, prefix: str = "") -> AsyncIterator[Queue]:
        """Every queue that the caller has rights on, in order of name."""
        async for name in queue_names(self.call, "ListQueues", "QueueUrls", QueueNamePrefix=prefix):
            yield self.queue(name)

    def topic(self, name: str) -> Topic:
        """Refer to a topic. This sends no request, so it does not check that the topic exists."""
        return Topic(self, name)

    async def create_topic(
        self, name: str, /, *, tags: Mapping[str, str] | None = None, **attributes: Setting
    ) -> Topic:
        """Create the topic, unless it exists with these attributes. `NAME.fifo` is FIFO."""
        topic = self.topic(name)
        await self.call(
            "CreateTopic",
            Name=name,
            Attributes=values.settings({"FifoTopic": topic.is_fifo, **attributes}),
            Tags=[{"Key": key, "Value": value} for key, value in (tags or {}).items()],
        )
        return topic

    async def topics(self) -> AsyncIterator[Topic]:
        """Every topic that the caller has rights on, in order of name."""
        async for each in paged(self.call, "ListTopics", "Topics"):
            yield self.topic(each["TopicArn"].rpartition(":")[2])
