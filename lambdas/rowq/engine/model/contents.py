"""A message's content as it is stored: a line of JSON for what is not the body, then the body."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass

from rowq.engine.model.messages import Attribute

TRACE_HEADER = "AWSTraceHeader"
GROUP_ID = "MessageGroupId"
DEDUPLICATION_ID = "MessageDeduplicationId"
PAYLOAD_SEAL = "PayloadSeal"
# A dead letter brings these with it.
ID = "MessageId"
SOURCE_ARN = "DeadLetterQueueSourceArn"
RECEIVES = "ApproximateReceiveCount"
FIRST_RECEIVED = "ApproximateFirstReceiveTimestamp"

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(slots=True)
class Content:
    body: str
    attributes: Mapping[str, Attribute]
    system_attributes: Mapping[str, str]

    def pack(self) -> bytes:
        heading = ""
        if self.attributes or self.system_attributes:
            attributes = {
                name: (data_type, b64encode(value).decode() if isinstance(value, bytes) else value)
                for name, (data_type, value) in self.attributes.items()
            }
            heading = _to_json((attributes, self.system_attributes))
        return f"{heading}\n{self.body}".encode()

    @classmethod
    def unpack(cls, packed: bytes) -> "Content":
        heading, _, body = packed.decode().partition("\n")
        if not heading:
            return cls(body, {}, {})
        stored, system_attributes = json.loads(heading)
        attributes = {
            name: Attribute(kind, b64decode(value) if kind.startswith("Binary") else value)
            for name, (kind, value) in stored.items()
        }
        return cls(body, attributes, system_attributes)
