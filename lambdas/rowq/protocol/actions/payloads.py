"""Large payloads: links to upload and download them, and which message may point to which.

Anyone can write a pointer, so a pointer proves nothing. An upload comes with a secret, its seal,
whose digest is in the payload's key. The seal is stored with the message, moves with it and is
never delivered, and the service signs a download only for a message that has it.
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
from rowq.protocol.actions.call import Call, Run
from rowq.protocol.actions.receive_message import attribute_members
from rowq.protocol.model import Members
from rowq.store.payloads import DAYS, MAX_PAYLOAD_BYTES, UNSENT_DAYS, Payload, Payloads, Pointer
from rowq.store.payloads.names import SIZE_ATTRIBUTES, seal_digest

SEAL = "rowq.payloadSeal"
DAY_S = 86_400
# The longest stay in a queue, then in its dead-letter queue, then after a redrive, and a day more.
JOURNEY_S = 3 * MAX_RETENTION_S + DAY_S
# A day short of an unsent upload's life, so that no send races with its removal.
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
    message = await call.engine.get_message(call.queue, call.input["MessageId"])
    payload = Payload.in_body(message.body)
    if payload is None or not payload.is_sealed_by(message.payload_seal):
        raise InvalidParameterValue("The message has no payload that was uploaded through rowq.")
    # Its message is in use, and may yet fail and be redriven again.
    if not await _keep(call, payload, delay_s=0):
        raise ResourceNotFoundException("The message's payload has expired or been removed.")
    link = await payloads.download_link(payload, call.addresses.origin)
    return {"Url": link.url, "Size": payload.size_bytes, "Sha256": payload.sha256}


def has_payload(message: Outgoing) -> bool:
    return SEAL in message.attributes or Payload.in_body(message.body) is not None


async def sealed(call: Call, message: Outgoing) -> Outgoing:
    """The message as it is to be stored, once its payload is known to be there and to stay."""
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
    if not await _keep(call, payload, delay_s=min(max(0, delay_s), queue.max_delay_s)):
        raise InvalidParameterValue("The payload has not been uploaded.")
    # Every pointer is different, so the content to deduplicate by is the payload.
    by_content = queue.attributes.get("ContentBasedDeduplication") == "true"
    identity = message.deduplication_id or (payload.sha256 if by_content else None)
    return replace(message, attributes=attributes, deduplication_id=identity, payload_seal=seal)


async def _keep(call: Call, payload: Payload, *, delay_s: int) -> bool:
    life_s = _now_s(call) - payload.created_s + delay_s + JOURNEY_S
    days = next((days for days in DAYS if days * DAY_S >= life_s), DAYS[-1])
    return await _payloads(call).keep(payload, days)


def _now_s(call: Call) -> int:
    return call.engine.clock.now_ms() // 1000


def _payloads(call: Call) -> Payloads:
    if call.payloads is None:
        raise UnsupportedOperation("Large payloads need an endpoint, which signs their links.")
    return call.payloads


ACTIONS: dict[str, Run] = {
    "CreatePayloadUpload": create_payload_upload,
    "GetPayload": get_payload,
}
