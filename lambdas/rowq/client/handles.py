"""What messages, move tasks and transactions need from the queue or client that made them."""

from typing import Any, Protocol, TypeVar, runtime_checkable

from rowq.client.transport import Members


class ClientHandle(Protocol):
    def call(self, action: str, /, **members: Any) -> Members: ...

    def queue(self, name: str) -> "QueueHandle": ...


@runtime_checkable
class QueueHandle(Protocol):
    @property
    def client(self) -> ClientHandle: ...

    @property
    def name(self) -> str: ...

    def call(self, action: str, /, **members: Any) -> Members: ...

    def attributes(self, *names: str) -> dict[str, str]: ...


# The public classes set this to `Queue`, so that `message.queue` has its full type.
Q = TypeVar("Q", bound=QueueHandle)
