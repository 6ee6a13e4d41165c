"""What all transports share. A transport calls a service's actions, over HTTP or directly."""

from typing import Any

# A request or a response, keyed by the API's member names. Binary members are bytes.
Members = dict[str, Any]

# Only the direct transport has this action. It takes `Sends` (SendMessage and Publish requests),
# `Deletes` (DeleteMessage requests) and `Writes` (DynamoDB's TransactItems). It returns `Sent`,
# with one result for each of `Sends`.
TRANSACT = "Transact"


def url_of(transport: object) -> str:
    """Return the URL of an HTTP transport's endpoint, and otherwise an empty string."""
    return getattr(transport, "url", "")
