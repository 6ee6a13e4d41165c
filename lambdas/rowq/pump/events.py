"""Lambda's SQS event."""

import json
from collections.abc import Iterable
from typing import Any

from rowq.engine import Delivery, record_of
from rowq.protocol.digests import md5_of_attributes, md5_of_body

MAX_EVENT_BYTES = 6 * 2**20


def record(delivery: Delivery, queue_arn: str) -> dict[str, Any]:
    digest = md5_of_attributes(delivery.attributes)
    return {
        **record_of(
            delivery.message_id, delivery.body, delivery.attributes, delivery.system_attributes
        ),
        "receiptHandle": delivery.receipt_handle,
        "md5OfBody": md5_of_body(delivery.body),
        **({"md5OfMessageAttributes": digest} if digest else {}),
        "eventSource": "aws:sqs",
        "eventSourceARN": queue_arn,
        "awsRegion": queue_arn.split(":")[3],
    }


def encode(record: dict[str, Any]) -> bytes:
    # Without ASCII escapes a message at most doubles in size, so it always fits in an event.
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode()


def event(records: Iterable[bytes]) -> bytes:
    return b'{"Records":[%b]}' % b",".join(records)
