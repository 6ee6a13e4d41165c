"""What the service needs of a place for payloads. Their bytes never pass through the engine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from rowq.store.payloads.names import Payload

# A transfer must start within this time, and may then take as long as it needs.
LINK_S = 900
# The lifetimes that a payload can have, in days from its upload. It starts with the first.
DAYS = (2, 50, 150, 450, 1350)
UNSENT_DAYS = DAYS[0]
# In S3 it is the value of this tag.
TAG = "rowq-days"


class Link(NamedTuple):
    """It needs no credentials, and is good for one method on one payload."""

    url: str
    headers: Mapping[str, str]


class Payloads(Protocol):
    """`origin` is where the caller reached the service."""

    @property
    def bucket(self) -> str: ...

    async def upload_link(self, payload: Payload, origin: str) -> Link:
        """For a PUT that takes only the payload's own bytes, and replaces nothing."""

    async def download_link(self, payload: Payload, origin: str) -> Link: ...

    async def keep(self, payload: Payload, days: int) -> bool:
        """Lengthen its life to one of DAYS, and never shorten it. False if it is not there."""

    async def list(self, *, after: str, limit: int) -> Sequence[str]:
        """Keys in order, among them those of all payloads that have been sent."""

    async def erase(self, payload: Payload) -> None: ...
