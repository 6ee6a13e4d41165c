"""SendMessage and SendMessageBatch."""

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
from rowq.protocol.actions.batches import run_batch, single_result
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.payloads import check_payload, has_payload
from rowq.protocol.digests import md5_of_attributes, md5_of_body
from rowq.protocol.model import Members
from rowq.protocol.traffic import Traffic

_DECIMAL = re.compile(r"([+-]?)([0-9]*+)\.?([0-9]*+)")


async def send_message(call: Call) -> Members:
    message = outgoing(call, call.input)
    sent = single_result(await _send(call, [message]))
    return _result_members(call.input, message, sent)


async def send_message_batch(call: Call) -> Members:
    try:
        result = await run_batch(
            call, partial(outgoing, call), partial(_send, call), _result_members
        )
    except MissingParameter as missing:
        # SQS uses this code when a FIFO queue rejects a whole batch.
        raise InvalidParameterValue(str(missing)) from None
    # Here SQS leaves out an empty list although the model requires it.
    return {name: entries for name, entries in result.items() if entries}


async def _send(call: Call, messages: list[Outgoing]) -> list[Sent | QueueError]:
    ready, errors = [], {}
    for index, message in enumerate(messages):
        try:
            ready.append(await check_payload(call, message) if has_payload(message) else message)
        except InvalidParameterValue as error:
            # The traceback would keep the whole request in memory, in a reference cycle.
            errors[index] = error.with_traceback(None)
    outcomes = await call.engine.send(call.queue, ready, sender_id=call.caller.id)
    sizes = [
        size_bytes(each)
        for each, outcome in zip(ready, outcomes, strict=True)
        if type(outcome) is Sent
    ]
    call.traffic = Traffic(sent=len(sizes), sent_bytes=sum(sizes))
    return merge_errors(outcomes, errors)


def outgoing(call: Call, entry: Members) -> Outgoing:
    message = Outgoing(
        entry["MessageBody"],
        delay_s=entry.get("DelaySeconds"),
        trace_header=trace_header_of(call, entry),
        group_id=entry.get("MessageGroupId"),
        deduplication_id=entry.get("MessageDeduplicationId"),
    )
    if given := entry.get("MessageAttributes"):
        message.attributes = {
            name: _normalize_number(each) for name, each in attributes_of(given).items()
        }
    return message


def trace_header_of(call: Call, entry: Members) -> str | None:
    if given := entry.get("MessageSystemAttributes"):
        return _trace_header(attributes_of(given))
    return call.request.headers.get("x-amzn-trace-id") or None


def sent_members(sent: Sent) -> Members:
    members: Members = {"MessageId": sent.message_id}
    if sent.sequence_number:
        members["SequenceNumber"] = sent.sequence_number
    if sent.is_duplicate:
        members["Duplicate"] = True
    if sent.replaced_id:
        members["ReplacedMessageId"] = sent.replaced_id
    return members


def _result_members(entry: Members, message: Outgoing, sent: Sent) -> Members:
    members = sent_members(sent)
    members["MD5OfMessageBody"] = md5_of_body(message.body)
    # The sender checks these digests, so they cover the values as sent, not as normalized.
    for member in ("MessageAttributes", "MessageSystemAttributes"):
        if member in entry:
            members[f"MD5Of{member}"] = md5_of_attributes(attributes_of(entry[member]))
    return members


def attributes_of(given: Members) -> dict[str, Attribute]:
    return {name: _attribute(name, value) for name, value in given.items()}


def _attribute(name: str, value: Members) -> Attribute:
    if value.get("StringListValues") or value.get("BinaryListValues"):
        raise UnsupportedOperation(f"Message attribute '{name}': list values are not supported.")
    text, data = value.get("StringValue", ""), value.get("BinaryValue", b"")
    if text and data:
        raise InvalidParameterValue(f"Message attribute '{name}' must have a single value.")
    return Attribute(value["DataType"], data if value["DataType"].startswith("Binary") else text)


def _normalize_number(attribute: Attribute) -> Attribute:
    """Drop leading and trailing zeros, as SQS does. The engine validates any other number."""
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
