"""Queue URLs and ARNs."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from rowq.access import Request
from rowq.protocol.errors import InvalidAddress

QUEUE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,80}")

_HOST = re.compile(r"[A-Za-z0-9_.:\[\]-]{1,260}")
_REGION = re.compile(r"[a-z0-9-]{1,40}")
_HOLDING_ARNS = frozenset({"RedrivePolicy", "RedriveAllowPolicy", "DeadLetterQueueSourceArn"})
_QUEUE_PATH = re.compile(r"/+[0-9]{12}/+([^/]+)/*")


class Addresses(NamedTuple):
    origin: str
    account: str
    region: str
    # Whether `region` is the caller's choice. Every region then has the same queues.
    any_region: bool = False

    @staticmethod
    def of(request: Request, account: str, region: str, signed_region: str = "") -> "Addresses":
        """Some clients post to a queue's URL, so it names the host that was called."""
        host = request.headers.get("host", "")
        return _addresses(request.scheme, host, account, region, signed_region)

    def url(self, queue: str) -> str:
        return f"{self.origin}/{self.account}/{queue}"

    def arn(self, queue: str) -> str:
        return f"arn:aws:sqs:{self.region}:{self.account}:{queue}"

    def in_callers_region(self, attributes: Mapping[str, str]) -> Mapping[str, str]:
        """A queue's or a message's attributes, with our queues' ARNs as the caller sees them."""
        if not self.any_region or _HOLDING_ARNS.isdisjoint(attributes):
            return attributes
        ours = re.compile(rf"arn:aws:sqs:[a-z0-9-]*:{self.account}:")
        return {
            name: ours.sub(self.arn(""), value) if name in _HOLDING_ARNS else value
            for name, value in attributes.items()
        }


@functools.lru_cache(maxsize=16)
def _addresses(scheme: str, host: str, account: str, region: str, signed_region: str) -> Addresses:
    if not _HOST.fullmatch(host):
        raise InvalidAddress("The Host header must be a host name or address.")
    if _REGION.fullmatch(signed_region):
        return Addresses(f"{scheme}://{host}", account, signed_region, any_region=True)
    return Addresses(f"{scheme}://{host}", account, region)


def queue_at_url(url: str) -> str:
    """Only the last segment counts, so a URL that was configured for SQS goes on working."""
    return url.rstrip("/").rpartition("/")[2]


def queue_at_path(path: str) -> str | None:
    match = _QUEUE_PATH.fullmatch(path)
    return match[1] if match else None
