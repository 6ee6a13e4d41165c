"""The interface for storing payloads. Their bytes never pass through the engine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from rowq.store.payloads.names import Payload

# A transfer must start within this time, and may then take as long as it needs.
LINK_S = 900
# A payload's possible lifetimes, in days from its upload. A new upload has the shortest.
DAYS = (2, 50, 150, 450, 1350)
UNSENT_DAYS = DAYS[0]
# In S3, this tag holds the lifetime.
TAG = "rowq-days"


class Link(NamedTuple):
    """A signed URL. It needs no credentials, and allows one HTTP method on one payload."""

    url: str
    headers: Mapping[str, str]


class Payloads(Protocol):
    """`origin` is the scheme and host at which the caller reached the service."""

    @property
    def bucket(self) -> str: ...

    async def upload_link(self, payload: Payload, origin: str) -> Link:
        """Sign a PUT that accepts only this payload's bytes, and cannot overwrite anything."""

    async def download_link(self, payload: Payload, origin: str) -> Link: ...

    async def keep(self, payload: Payload, days: int) -> bool:
        """Extend the lifetime to at least `days`, one of DAYS. False if the payload is missing."""

    async def list(self, *, after: str, limit: int) -> Sequence[str]:
        """List keys in order. Every sent payload is included, and unsent ones may be."""

    async def erase(self, payload: Payload) -> None: ...
