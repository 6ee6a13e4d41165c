"""The interface through which the library calls a service, over HTTP or directly."""

from collections.abc import Iterator
from typing import Any, Protocol

# A request or a response, keyed by the API's member names. Binary members are bytes.
Members = dict[str, Any]

# Only the direct transport has this action. It takes `Sends` (SendMessage requests), `Deletes`
# (DeleteMessage requests) and `Writes` (DynamoDB's TransactItems). It returns `Sent`, with one
# result for each send.
TRANSACT = "Transact"


class Transport(Protocol):
    """Calls the API's actions. It is safe to use from several threads."""

    def call(self, action: str, members: Members) -> Members:
        """Raises only the library's errors. See `errors.from_service`."""

    def close(self) -> None: ...


def paged(transport: Transport, action: str, member: str, **members: Any) -> Iterator[Any]:
    """Yield the items of the list `member` from every page of an action's response."""
    while True:
        page = transport.call(action, dict(members))
        yield from page.get(member, ())
        if not page.get("NextToken"):
            return
        members["NextToken"] = page["NextToken"]
