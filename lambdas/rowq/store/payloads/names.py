"""What a payload is called: its key, and the pointer that is its message's body."""

import json
import re
from hashlib import sha256
from typing import NamedTuple

MAX_PAYLOAD_BYTES = 2 * 1024**3
PREFIX = "payloads/"

# How AWS's extended clients mark a pointer and give its payload's size, today's way first.
POINTER_CLASSES = (
    "software.amazon.payloadoffloading.PayloadS3Pointer",
    "com.amazon.sqs.javamessaging.MessageS3Pointer",
)
SIZE_ATTRIBUTES = ("ExtendedPayloadSize", "SQSLargePayloadSize")

# Room for S3's longest key with every byte escaped.
_LONGEST_POINTER = 8_192
_OPENINGS = tuple(f'["{name}"' for name in POINTER_CLASSES)
_KEY = re.compile(
    PREFIX + r"([A-Za-z0-9_-]{1,80}(?:\.fifo)?)/"
    r"([1-9][0-9]{0,11})-([1-9][0-9]{0,9})-([0-9a-f]{64})-([0-9a-f]{32})"
)


class Pointer(NamedTuple):
    bucket: str
    key: str

    @classmethod
    def in_body(cls, body: str) -> "Pointer | None":
        if len(body) > _LONGEST_POINTER or not body.startswith(_OPENINGS):
            return None
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError):
            return None
        match parsed:
            case [_, {"s3BucketName": str(bucket), "s3Key": str(key)}]:
                return cls(bucket, key)
        return None

    def body(self) -> str:
        place = {"s3BucketName": self.bucket, "s3Key": self.key}
        return json.dumps([POINTER_CLASSES[0], place], separators=(",", ":"))


class Payload(NamedTuple):
    """All that is known of a payload is in its key, so no record of it is kept."""

    # The queue that it was uploaded for. Its message may have been moved since.
    queue: str
    created_s: int
    size_bytes: int
    # In hexadecimal, as is the next.
    sha256: str
    # The digest of a secret, the seal, that only the uploader and the stored message have.
    seal_digest: str

    @classmethod
    def at_key(cls, key: str) -> "Payload | None":
        parts = _KEY.fullmatch(key)
        return cls(parts[1], int(parts[2]), int(parts[3]), parts[4], parts[5]) if parts else None

    @classmethod
    def in_body(cls, body: str) -> "Payload | None":
        pointer = Pointer.in_body(body)
        return cls.at_key(pointer.key) if pointer else None

    @property
    def name(self) -> str:
        return f"{self.created_s}-{self.size_bytes}-{self.sha256}-{self.seal_digest}"

    @property
    def key(self) -> str:
        return f"{PREFIX}{self.queue}/{self.name}"

    def is_sealed_by(self, seal: str | None) -> bool:
        return seal is not None and seal_digest(self.queue, seal) == self.seal_digest


def seal_digest(queue: str, seal: str) -> str:
    return sha256(f"{queue}/{seal}".encode(errors="replace")).hexdigest()[:32]
