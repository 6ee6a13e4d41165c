"""Lambda's SQS event, and the partial batch response that a function may return."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from rowq.engine import Delivery, record_of
from rowq.protocol.digests import md5_of_attributes, md5_of_body
from rowq.pump.interfaces import FunctionFailed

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


def reported_failures(payload: bytes, message_ids: Collection[str]) -> set[str]:
    """The failed ids, by the rules of ReportBatchItemFailures. A malformed response fails all."""
    try:
        response = json.loads(payload or b"null")
        failures = None if response is None else response.get("batchItemFailures")
        if not isinstance(failures, list | None):
            raise TypeError
        failed = {failure["itemIdentifier"] for failure in failures or ()}
    except (ValueError, RecursionError, AttributeError, TypeError, KeyError):
        raise FunctionFailed(
            "Its response is not in the form of a partial batch response."
        ) from None
    if not failed.issubset(message_ids):
        raise FunctionFailed(
            "Its response has an itemIdentifier that names no message of the batch."
        )
    return failed
