"""Queue URLs and ARNs."""

import functools
import re
from typing import NamedTuple

from rowq.access import Request
from rowq.protocol.errors import InvalidAddress

QUEUE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,80}")

_HOST = re.compile(r"[A-Za-z0-9_.:\[\]-]{1,260}")
_QUEUE_PATH = re.compile(r"/+[0-9]{12}/+([^/]+)/*")


class Addresses(NamedTuple):
    origin: str
    account: str
    region: str

    @staticmethod
    def of(request: Request, account: str, region: str) -> "Addresses":
        """Some clients post to a queue's URL, so it names the host that was called."""
        return _addresses(request.scheme, request.headers.get("host", ""), account, region)

    def url(self, queue: str) -> str:
        return f"{self.origin}/{self.account}/{queue}"

    def arn(self, queue: str) -> str:
        return f"arn:aws:sqs:{self.region}:{self.account}:{queue}"


@functools.lru_cache(maxsize=16)
def _addresses(scheme: str, host: str, account: str, region: str) -> Addresses:
    if not _HOST.fullmatch(host):
        raise InvalidAddress("The Host header must be a host name or address.")
    return Addresses(f"{scheme}://{host}", account, region)


def queue_at_url(url: str) -> str:
    """Only the last segment counts, so a URL that was configured for SQS goes on working."""
    return url.rstrip("/").rpartition("/")[2]


def queue_at_arn(arn: str) -> str:
    return arn.rpartition(":")[2]


def queue_at_path(path: str) -> str | None:
    match = _QUEUE_PATH.fullmatch(path)
    return match[1] if match else None
