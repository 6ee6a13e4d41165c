"""An HTTP request, independent of the server that received it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Verified(NamedTuple):
    """The IAM identity that API Gateway has verified."""

    arn: str
    id: str


@dataclass(slots=True)
class Request:
    method: str
    # The path as it was sent, or percent-decoded if the request came through API Gateway.
    path: str
    query: str = field(repr=False)
    # Names are in lower case, and the values of a repeated header are joined by commas.
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    scheme: str
    # Only a gateway sets this. It is never taken from the request's headers or body.
    verified: Verified | None = None

    @property
    def secure(self) -> bool:
        return self.scheme == "https"
