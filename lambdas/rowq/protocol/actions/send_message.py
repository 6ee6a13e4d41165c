"""Sending messages."""

import re
from functools import partial

from rowq.engine import (
    TRACE_HEADER,
    Attribute,
    InvalidParameterValue,
    MissingParameter,
    Outgoing,
    QueueError,
    Sent,
    UnsupportedOperation,
    merge_errors,
    size_bytes,
)
from rowq.protocol.actions.batches import only, run_batch
from rowq.protocol.actions.call import Call, Run
from rowq.protocol.actions.payloads import has_payload, sealed
from rowq.protocol.digests import md5_of_attributes, md5_of_body
from rowq.protocol.model import Members
from rowq.protocol.traffic import Traffic

_DECIMAL = re.compile(r"([+-]?)([0-9]*+)\.?([0-9]*+)")


async def send_message(call: Call) -> Members:
    message = outgoing(call, call.input)
    sent = only(await _send(call, [message]))
    return _receipt(call.input, message, sent)


async def send_message_batch(call: Call) -> Members:
    try:
        result = await run_batch(call, partial(outgoing, call), partial(_send, call), _receipt)
    except MissingParameter as missing:
        # A FIFO queue's refusal of the whole batch has this code in SQS.
        raise InvalidParameterValue(str(missing)) from None
    # Here SQS leaves out an empty list although the model requires it.
    return {name: entries for name, entries in result.items() if entries}


async def _send(call: Call, messages: list[Outgoing]) -> list[Sent | QueueError]:
    ready, refusals = [], {}
    for place, message in enumerate(messages):
        try:
            ready.append(await sealed(call, message) if has_payload(message) else message)
        except InvalidParameterValue as refusal:
            refusals[place] = refusal.with_traceback(None)
    outcomes = await call.engine.send(call.queue, ready, sender_id=call.caller.id)
    sizes = [
        size_bytes(each) for each, end in zip(ready, outcomes, strict=True) if type(end) is Sent
    ]
    call.traffic = Traffic(sent=len(sizes), sent_bytes=sum(sizes))
    return merge_errors(outcomes, refusals)


def outgoing(call: Call, entry: Members) -> Outgoing:
    message = Outgoing(
        entry["MessageBody"],
        delay_s=entry.get("DelaySeconds"),
        trace_header=call.request.headers.get("x-amzn-trace-id") or None,
        group_id=entry.get("MessageGroupId"),
        deduplication_id=entry.get("MessageDeduplicationId"),
    )
    if given := entry.get("MessageAttributes"):
        message.attributes = {name: _trimmed(each) for name, each in _attributes(given).items()}
    if given := entry.get("MessageSystemAttributes"):
        message.trace_header = _trace_header(_attributes(given))
    return message


def sent_members(sent: Sent) -> Members:
    members: Members = {"MessageId": sent.message_id}
    if sent.sequence_number:
        members["SequenceNumber"] = sent.sequence_number
    if sent.is_duplicate:
        members["Duplicate"] = True
    return members


def _receipt(entry: Members, message: Outgoing, sent: Sent) -> Members:
    receipt = sent_members(sent)
    receipt["MD5OfMessageBody"] = md5_of_body(message.body)
    # The digests are of what was sent, before any trimming: the sender checks them.
    for member in ("MessageAttributes", "MessageSystemAttributes"):
        if member in entry:
            receipt[f"MD5Of{member}"] = md5_of_attributes(_attributes(entry[member]))
    return receipt


def _attributes(given: Members) -> dict[str, Attribute]:
    return {name: _attribute(name, value) for name, value in given.items()}


def _attribute(name: str, value: Members) -> Attribute:
    if value.get("StringListValues") or value.get("BinaryListValues"):
        raise UnsupportedOperation(f"Message attribute '{name}': list values are not supported.")
    text, data = value.get("StringValue", ""), value.get("BinaryValue", b"")
    if text and data:
        raise InvalidParameterValue(f"Message attribute '{name}' must have a single value.")
    return Attribute(value["DataType"], data if value["DataType"].startswith("Binary") else text)


def _trimmed(attribute: Attribute) -> Attribute:
    """SQS drops a number's outer zeros. What is not a plain decimal is left for the engine."""
    data_type, value = attribute
    decimal = data_type.startswith("Number") and _DECIMAL.fullmatch(str(value))
    if not decimal or not (decimal[2] or decimal[3]):
        return attribute
    sign, whole, fraction = decimal[1], decimal[2].lstrip("0") or "0", decimal[3].rstrip("0")
    return Attribute(data_type, f"{sign}{whole}.{fraction}".removesuffix("."))


def _trace_header(system_attributes: dict[str, Attribute]) -> str | None:
    header = None
    for name, (data_type, value) in system_attributes.items():
        if name != TRACE_HEADER:
            raise InvalidParameterValue(f"Message system attribute name '{name}' is invalid.")
        if data_type != "String" or not value:
            raise InvalidParameterValue(
                f"Message system attribute '{name}' must contain a non-empty value of type "
                "'String'."
            )
        header = str(value)
    return header


ACTIONS: dict[str, Run] = {"SendMessage": send_message, "SendMessageBatch": send_message_batch}
