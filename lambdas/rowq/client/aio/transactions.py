"""Commits sends, publishes, acknowledgements and the user's own DynamoDB writes together."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

from rowq.client.aio.message import Message, mark_finished
from rowq.client.aio.queue import Queue
from rowq.client.aio.topics import Topic
from rowq.client.errors import InvalidRequest, LeaseLost, RowqError
from rowq.client.messages import Outgoing, SendOptions, Sent, send_members
from rowq.client.topics import PublishOptions, arn_of, publish_members
from rowq.client.transport import TRANSACT, Members
from rowq.client.user_writes import UserTable, transact_item
from rowq.client.values import Body
from rowq.engine import queue_name_in_arn

if TYPE_CHECKING:
    from rowq.client.aio.client import Client

_NEEDS_TABLES = (
    "A transaction is made on the tables, under the caller's own role, which an endpoint does not "
    "have. Use connect(direct=True)."
)


class Transaction:
    """Made by `Client.transaction`, for one caller at a time. Nothing is written before `commit`.

    The four write methods take the same parameters as boto3's Table. Each returns the write's
    position, which ConditionFailed reports if that write's condition fails.
    """

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._sends: list[Members] = []
        self._deletes: list[Members] = []
        self._writes: list[Members] = []
        self._messages: list[Message] = []
        self._ended = False
        # After the commit, this has one result for each send and publish, in their order.
        self.sent: list[Sent] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None and not self._ended:
            await self.commit()
        self._ended = True

    def send(self, queue: Queue | str, body: Body, **options: Unpack[SendOptions]) -> None:
        if isinstance(queue, str):
            queue = self._client.queue(queue)
        elif isinstance(queue, Topic):
            raise InvalidRequest(f"{queue.name} is a topic. Use publish.")
        elif getattr(queue, "client", None) is not self._client:
            raise InvalidRequest(f"{queue!r} may be another client's queue. Give its name.")
        members = send_members(Outgoing(body, **options))
        self._add(self._sends, {"QueueUrl": queue.name, **members})

    def publish(
        self,
        topic: Topic | str,
        body: Body,
        *,
        subject: str | None = None,
        **options: Unpack[PublishOptions],
    ) -> None:
        """The commit gives the message to every matching queue, or to none."""
        if isinstance(topic, str):
            topic = self._client.topic(topic)
        elif not isinstance(topic, Topic) or topic.client is not self._client:
            raise InvalidRequest(f"{topic!r} is not a topic of this client. Give the topic's name.")
        members = publish_members(Outgoing(body, **options), subject)
        self._add(self._sends, {"TopicArn": arn_of("sns", topic.name), **members})

    def acknowledge(self, message: Message | Mapping[str, Any]) -> None:
        """Delete a message, given as a `Message` or as a record of a push consumer's event.

        The transaction fails if the message's lease has been lost.
        """
        match message:
            case Message():
                queue, handle = message.queue.name, message.receipt_handle
            case {"eventSourceARN": str(arn), "receiptHandle": str(handle)}:
                queue = queue_name_in_arn(arn)
            case _:
                raise InvalidRequest("Only a received message, or its record, is acknowledged.")
        self._add(self._deletes, {"QueueUrl": queue, "ReceiptHandle": handle})
        if isinstance(message, Message):
            self._messages.append(message)

    def put_item(self, table: UserTable, /, **parameters: Any) -> int:
        return self._add(self._writes, transact_item("Put", table, parameters))

    def update_item(self, table: UserTable, /, **parameters: Any) -> int:
        return self._add(self._writes, transact_item("Update", table, parameters))

    def delete_item(self, table: UserTable, /, **parameters: Any) -> int:
        return self._add(self._writes, transact_item("Delete", table, parameters))

    def condition_check(self, table: UserTable, /, **parameters: Any) -> int:
        """Make the transaction depend on a condition, without changing the item."""
        return self._add(self._writes, transact_item("ConditionCheck", table, parameters))

    async def commit(self) -> list[Sent]:
        """Raises ConditionFailed, LeaseLost, or Unavailable if the outcome is unknown."""
        self._check_open()
        self._ended = True
        # From here on a worker neither renews these messages nor deletes them.
        marked = [message for message in self._messages if await mark_finished(message)]
        try:
            response = await self._client.call(
                TRANSACT, Sends=self._sends, Deletes=self._deletes, Writes=self._writes
            )
        except RowqError as error:
            # If the commit may have happened or the lease is lost, the messages stay marked. A
            # worker's delete could otherwise remove a message whose effects were never written.
            if not (error.uncertain or isinstance(error, LeaseLost)):
                for message in marked:
                    message.finished = False
            if error.code == "InvalidAction":
                raise InvalidRequest(_NEEDS_TABLES, "UnsupportedOperation") from None
            raise
        self.sent = [Sent.of(each) for each in response["Sent"]]
        return self.sent

    def _add(self, parts: list[Members], part: Members) -> int:
        self._check_open()
        parts.append(part)
        return len(parts) - 1

    def _check_open(self) -> None:
        if self._ended:
            raise InvalidRequest("The transaction is over. Begin another.")
