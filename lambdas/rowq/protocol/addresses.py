"""The URLs of queues, and the ARNs of queues and topics."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from rowq.access import Request
from rowq.protocol.errors import InvalidAddress

QUEUE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,80}")

_HOST = re.compile(r"[A-Za-z0-9_.:\[\]-]{1,260}")
_REGION = re.compile(r"[a-z0-9-]{1,40}")
_ATTRIBUTES_WITH_ARNS = frozenset(
    {"RedrivePolicy", "RedriveAllowPolicy", "DeadLetterQueueSourceArn"}
)
_QUEUE_PATH = re.compile(r"/+[0-9]{12}/+([^/]+)/*")


class Addresses(NamedTuple):
    origin: str
    account: str
    region: str
    # True if the caller chose `region` by signing for it. Every region then has the same queues.
    any_region: bool = False

    @staticmethod
    def of(request: Request, account: str, region: str, signed_region: str = "") -> "Addresses":
        """Queue URLs use the host that was called, because some clients post to a queue's URL."""
        host = request.headers.get("host", "")
        if not _HOST.fullmatch(host):
            raise InvalidAddress("The Host header must be a host name or address.")
        origin = f"{request.scheme}://{host}"
        if _REGION.fullmatch(signed_region):
            return Addresses(origin, account, signed_region, any_region=True)
        return Addresses(origin, account, region)

    def url(self, queue: str) -> str:
        return f"{self.origin}/{self.account}/{queue}"

    def arn(self, queue: str) -> str:
        return f"arn:aws:sqs:{self.region}:{self.account}:{queue}"

    def topic_arn(self, topic: str) -> str:
        return f"arn:aws:sns:{self.region}:{self.account}:{topic}"

    def in_callers_region(self, attributes: Mapping[str, str]) -> Mapping[str, str]:
        """Rewrite the queue ARNs in a queue's or a message's attributes to the caller's region."""
        if not self.any_region or _ATTRIBUTES_WITH_ARNS.isdisjoint(attributes):
            return attributes
        ours = re.compile(rf"arn:aws:sqs:[a-z0-9-]*:{self.account}:")
        return {
            name: ours.sub(self.arn(""), value) if name in _ATTRIBUTES_WITH_ARNS else value
            for name, value in attributes.items()
        }


def queue_name_in_url(url: str) -> str:
    """Only the last segment is used, so a URL that was configured for SQS keeps working."""
    return url.rstrip("/").rpartition("/")[2]


def queue_name_in_path(path: str) -> str | None:
    match = _QUEUE_PATH.fullmatch(path)
    return match[1] if match else None
