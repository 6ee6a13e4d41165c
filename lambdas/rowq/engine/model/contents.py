"""A message's stored content: one line of JSON with its attributes, followed by the body."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass

from rowq.engine.model.messages import Attribute

TRACE_HEADER = "AWSTraceHeader"
GROUP_ID = "MessageGroupId"
DEDUPLICATION_ID = "MessageDeduplicationId"
PAYLOAD_SEAL = "PayloadSeal"
# A dead letter keeps these system attributes from its source queue.
ID = "MessageId"
SOURCE_ARN = "DeadLetterQueueSourceArn"
RECEIVES = "ApproximateReceiveCount"
FIRST_RECEIVED = "ApproximateFirstReceiveTimestamp"
# The failures that a dead letter or a redriven message brought with it. It is never delivered.
FAILURES = "RowqFailures"
# A replayed copy has these: the id of its original, and of the task that replayed it.
REPLAY_OF = "ReplayOf"
REPLAY_TASK = "ReplayTaskId"

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(slots=True)
class Content:
    body: str
    attributes: Mapping[str, Attribute]
    system_attributes: Mapping[str, str]

    def pack(self) -> bytes:
        header = ""
        if self.attributes or self.system_attributes:
            attributes = {
                name: (data_type, b64encode(value).decode() if isinstance(value, bytes) else value)
                for name, (data_type, value) in self.attributes.items()
            }
            header = _to_json((attributes, self.system_attributes))
        return f"{header}\n{self.body}".encode()

    @classmethod
    def unpack(cls, packed: bytes) -> "Content":
        header, _, body = packed.decode().partition("\n")
        if not header:
            return cls(body, {}, {})
        stored, system_attributes = json.loads(header)
        attributes = {
            name: Attribute(kind, b64decode(value) if kind.startswith("Binary") else value)
            for name, (kind, value) in stored.items()
        }
        return cls(body, attributes, system_attributes)
