"""A payload's key, and the pointer to it that forms the body of its message."""

import json
import re
from hashlib import sha256
from typing import NamedTuple

MAX_PAYLOAD_BYTES = 2 * 1024**3
PREFIX = "payloads/"

# AWS's extended clients use these names for a pointer and its size. The current name is first.
POINTER_CLASSES = (
    "software.amazon.payloadoffloading.PayloadS3Pointer",
    "com.amazon.sqs.javamessaging.MessageS3Pointer",
)
SIZE_ATTRIBUTES = ("ExtendedPayloadSize", "SQSLargePayloadSize")

# This fits S3's longest key with every byte escaped.
_LONGEST_POINTER = 8_192
_POINTER_PREFIXES = tuple(f'["{name}"' for name in POINTER_CLASSES)
_KEY = re.compile(
    PREFIX + r"([A-Za-z0-9_-]{1,80}(?:\.fifo)?)/"
    r"([1-9][0-9]{0,11})-([1-9][0-9]{0,9})-([0-9a-f]{64})-([0-9a-f]{32})"
)


class Pointer(NamedTuple):
    bucket: str
    key: str

    @classmethod
    def in_body(cls, body: str) -> "Pointer | None":
        if len(body) > _LONGEST_POINTER or not body.startswith(_POINTER_PREFIXES):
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
        location = {"s3BucketName": self.bucket, "s3Key": self.key}
        return json.dumps([POINTER_CLASSES[0], location], separators=(",", ":"))


class Payload(NamedTuple):
    """All these fields are encoded in the payload's key, so it needs no separate record."""

    # The queue that it was uploaded for. Its message may have been moved since.
    queue: str
    created_s: int
    size_bytes: int
    # Both digests are in hexadecimal.
    sha256: str
    # The seal is a secret that only the uploader and the stored message have.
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
