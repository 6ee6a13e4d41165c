"""Sends, acknowledgements and the caller's own DynamoDB writes, committed together."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

from rowq.client import messages as wire
from rowq.client.errors import InvalidRequest, LeaseLost, RowqError
from rowq.client.messages import Message, Outgoing, Sent
from rowq.client.queue import Queue, SendOptions
from rowq.client.transport import TRANSACT, Members
from rowq.client.user_writes import OwnTable, transact_item
from rowq.engine import queue_name_in_arn

if TYPE_CHECKING:
    from rowq.client.client import Client

_NEEDS_TABLES = (
    "A transaction is made on the tables, under the caller's own role, which an endpoint does not "
    "have. Use rowq.connect(direct=True)."
)


class Transaction:
    """Made by `Client.transaction`, for one thread. Nothing is written before `commit`.

    The four kinds of write take what the methods of boto3's Table do. Each returns its position,
    by which ConditionFailed names it.
    """

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._sends: list[Members] = []
        self._deletes: list[Members] = []
        self._writes: list[Members] = []
        self._messages: list[Message] = []
        self._over = False
        # Once it is committed, one for each send.
        self.sent: list[Sent] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None and not self._over:
            self.commit()
        self._over = True

    def send(self, queue: Queue | str, body: str, **options: Unpack[SendOptions]) -> None:
        if not isinstance(queue, Queue):
            queue = self._client.queue(queue)
        elif queue.client is not self._client:
            raise InvalidRequest(f"The queue {queue.name} is another client's. Give its name.")
        members = wire.send_members(Outgoing(body, **options))
        self._add(self._sends, {"QueueUrl": queue.name, **members})

    def acknowledge(self, message: Message | Mapping[str, Any]) -> None:
        """Delete a message, or a record of a push consumer's event, unless its lease is lost."""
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

    def put_item(self, table: OwnTable, /, **parameters: Any) -> int:
        return self._add(self._writes, transact_item("Put", table, parameters))

    def update_item(self, table: OwnTable, /, **parameters: Any) -> int:
        return self._add(self._writes, transact_item("Update", table, parameters))

    def delete_item(self, table: OwnTable, /, **parameters: Any) -> int:
        return self._add(self._writes, transact_item("Delete", table, parameters))

    def condition_check(self, table: OwnTable, /, **parameters: Any) -> int:
        """Depend on an item without changing it."""
        return self._add(self._writes, transact_item("ConditionCheck", table, parameters))

    def commit(self) -> list[Sent]:
        """Raises ConditionFailed, LeaseLost, or Unavailable if the outcome is unknown."""
        self._check_open()
        self._over = True
        # From here on a worker neither renews these messages nor deletes them.
        taken = [message for message in self._messages if _take_over(message)]
        try:
            answer = self._client.call(
                TRANSACT, Sends=self._sends, Deletes=self._deletes, Writes=self._writes
            )
        except RowqError as error:
            # Otherwise a plain delete could remove a message whose effects were never written.
            if not (error.uncertain or isinstance(error, LeaseLost)):
                for message in taken:
                    message.finished = False
            if error.code == "InvalidAction":
                raise InvalidRequest(_NEEDS_TABLES, "UnsupportedOperation") from None
            raise
        self.sent = [Sent.of(each) for each in answer["Sent"]]
        return self.sent

    def _add(self, parts: list[Members], part: Members) -> int:
        self._check_open()
        parts.append(part)
        return len(parts) - 1

    def _check_open(self) -> None:
        if self._over:
            raise InvalidRequest("The transaction is over. Begin another.")


def _take_over(message: Message) -> bool:
    """Whether it was unsettled until now."""
    with message.lock:
        was_settled, message.finished = message.finished, True
    return not was_settled
