"""CreatePayloadUpload and GetPayload, and the check of a message that points to a payload.

Anyone can write a pointer, so a pointer alone gives no access. Each upload gets a secret, called
its seal, whose digest is part of the payload's key. The seal is stored with the message and is
never delivered. The service signs a download link only for a message that has the seal.
"""

import re
import secrets
from dataclasses import replace

from rowq.engine import (
    MAX_RETENTION_S,
    Attribute,
    InvalidParameterValue,
    Outgoing,
    ResourceNotFoundException,
    UnsupportedOperation,
)
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.receive_message import attribute_members
from rowq.protocol.model import Members
from rowq.store.payloads import DAYS, MAX_PAYLOAD_BYTES, UNSENT_DAYS, Payload, Payloads, Pointer
from rowq.store.payloads.names import SIZE_ATTRIBUTES, seal_digest

SEAL = "rowq.payloadSeal"
DAY_S = 86_400
# The longest retention in a queue, in its dead-letter queue and after a redrive, plus one day.
MAX_MESSAGE_LIFE_S = 3 * MAX_RETENTION_S + DAY_S
# This is one day less than an unsent upload is kept, so a send cannot race with its deletion.
SEND_WITHIN_S = (UNSENT_DAYS - 1) * DAY_S


async def create_payload_upload(call: Call) -> Members:
    size_bytes, sha256 = call.input["Size"], call.input["Sha256"]
    if not 1 <= size_bytes <= MAX_PAYLOAD_BYTES:
        reason = f"A payload has from 1 to {MAX_PAYLOAD_BYTES} bytes."
        raise InvalidParameterValue.of("Size", size_bytes, reason)
    if not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise InvalidParameterValue.of("Sha256", sha256, "Must be 64 lower-case hex digits.")
    payloads, queue = _payloads(call), await call.engine.queue(call.queue)
    seal = secrets.token_hex(16)
    payload = Payload(queue.name, _now_s(call), size_bytes, sha256, seal_digest(queue.name, seal))
    link = await payloads.upload_link(payload, call.addresses.origin)
    attributes = {
        SIZE_ATTRIBUTES[0]: Attribute("Number", str(size_bytes)),
        SEAL: Attribute("String", seal),
    }
    return {
        "Url": link.url,
        "Headers": link.headers,
        "MessageBody": Pointer(payloads.bucket, payload.key).body(),
        "MessageAttributes": attribute_members(attributes),
    }


async def get_payload(call: Call) -> Members:
    payloads = _payloads(call)
    message = await call.engine.get_message(call.queue, call.input["MessageId"], or_archived=True)
    payload = Payload.in_body(message.body)
    if payload is None or not payload.is_sealed_by(message.payload_seal):
        raise InvalidParameterValue("The message has no payload that was uploaded through rowq.")
    # The message is being processed, and may still fail and be redriven again.
    if not await _extend_lifetime(call, payload, delay_s=0):
        raise ResourceNotFoundException("The message's payload has expired or been removed.")
    link = await payloads.download_link(payload, call.addresses.origin)
    return {"Url": link.url, "Size": payload.size_bytes, "Sha256": payload.sha256}


def has_payload(message: Outgoing) -> bool:
    return SEAL in message.attributes or Payload.in_body(message.body) is not None


async def check_payload(call: Call, message: Outgoing) -> Outgoing:
    """Check a message's payload and extend its lifetime. Return the message to store."""
    attributes = dict(message.attributes)
    seal = str(attributes.pop(SEAL).value) if SEAL in attributes else None
    payload = Payload.in_body(message.body)
    if payload is None or payload.queue != call.queue or not payload.is_sealed_by(seal):
        raise InvalidParameterValue(
            "A pointer to a payload can be sent only to the queue that it was uploaded for, with "
            f"the upload's attribute {SEAL}. To pass a payload on, upload it again."
        )
    if message.body != Pointer(_payloads(call).bucket, payload.key).body():
        raise InvalidParameterValue("The pointer is not as CreatePayloadUpload gave it.")
    if _now_s(call) > payload.created_s + SEND_WITHIN_S:
        raise InvalidParameterValue("The upload is more than a day old. Upload the payload again.")
    queue = await call.engine.queue(call.queue)
    delay_s = queue.delay_s if message.delay_s is None else message.delay_s
    if not await _extend_lifetime(call, payload, delay_s=min(max(0, delay_s), queue.max_delay_s)):
        raise InvalidParameterValue("The payload has not been uploaded.")
    # Every pointer is unique, so content-based deduplication uses the payload's checksum.
    by_content = queue.attributes.get("ContentBasedDeduplication") == "true"
    deduplication_id = message.deduplication_id or (payload.sha256 if by_content else None)
    return replace(
        message, attributes=attributes, deduplication_id=deduplication_id, payload_seal=seal
    )


async def _extend_lifetime(call: Call, payload: Payload, *, delay_s: int) -> bool:
    archive_s = (await call.engine.queue(call.queue)).archive_s
    life_s = _now_s(call) - payload.created_s + delay_s + MAX_MESSAGE_LIFE_S + archive_s
    days = next((days for days in DAYS if days * DAY_S >= life_s), DAYS[-1])
    return await _payloads(call).keep(payload, days)


def _now_s(call: Call) -> int:
    return call.engine.clock.now_ms() // 1000


def _payloads(call: Call) -> Payloads:
    if call.payloads is None:
        raise UnsupportedOperation("Large payloads need an endpoint, which signs their links.")
    return call.payloads
