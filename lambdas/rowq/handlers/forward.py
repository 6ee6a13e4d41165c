"""The function that moves events from an SQS buffer to a rowq queue.

Lambda deletes each event that the response does not name. So the response names every event that is
not known to be in the queue or among the kept events.
"""

import logging
import os
from base64 import b64decode
from functools import partial
from typing import Any

import boto3
from aws_lambda_powertools.utilities.typing import LambdaContext
from botocore.exceptions import BotoCoreError, ClientError

import rowq
from rowq.client.messages import send_members, size_bytes
from rowq.client.sync.batching import Batches
from rowq.client.transport import Members
from rowq.engine import Attribute
from rowq.telemetry.logs import log_invocation

Record = dict[str, Any]

_TRACE = "AWSTraceHeader"

log = logging.getLogger(__name__)

queue = rowq.connect(role=True).queue(os.environ["ROWQ_QUEUE"])
sqs: Any = boto3.client("sqs")


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    unsent: list[Record] = []
    try:
        send = partial(queue.call, "SendMessageBatch")
        Batches[Record](send, _members, size_bytes).run(event["Records"])
    except rowq.BatchError as error:
        for _, record, cause in error.failures:
            # A retry cannot help an invalid event, which would meanwhile block its FIFO group.
            is_kept = isinstance(cause, rowq.InvalidRequest) and _keep(record)
            log.warning(
                "The event was rejected, and is kept" if is_kept else "The event will be retried",
                extra={"queue": queue.name, "message_id": record["messageId"], "error": str(cause)},
            )
            if not is_kept:
                unsent.append(record)
        unsent += error.rest
    return {"batchItemFailures": [{"itemIdentifier": each["messageId"]} for each in unsent]}


def _keep(record: Record) -> bool:
    try:
        sqs.send_message(QueueUrl=os.environ["ROWQ_KEPT_EVENTS_URL"], **_members(record))
    except (BotoCoreError, ClientError):
        log.exception("Could not keep the event", extra={"message_id": record["messageId"]})
        return False
    return True


def _members(record: Record) -> Members:
    system = record["attributes"]
    message = rowq.Outgoing(
        record["body"],
        attributes={name: _attribute(each) for name, each in record["messageAttributes"].items()},
        group_id=system.get("MessageGroupId"),
        # The buffer has already applied the source's id. After an outage, that id would also drop
        # events that were published hours apart and are now forwarded together.
        deduplication_id=record["messageId"] if queue.is_fifo else None,
    )
    members = send_members(message)
    if trace := system.get(_TRACE):
        members["MessageSystemAttributes"] = {_TRACE: {"DataType": "String", "StringValue": trace}}
    return members


def _attribute(given: dict[str, Any]) -> Attribute:
    binary = given.get("binaryValue")
    return Attribute(given["dataType"], b64decode(binary) if binary else given["stringValue"])
