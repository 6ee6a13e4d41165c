"""ReceiveMessage."""

from collections.abc import Collection, Mapping

from rowq.engine import Attribute, Delivery
from rowq.protocol.actions.call import Call
from rowq.protocol.digests import md5_of_attributes, md5_of_body
from rowq.protocol.model import Members
from rowq.protocol.traffic import Traffic

_EVERYTHING = frozenset({"All", "ALL", "*", ".*"})  # Celery spells it in capitals.


async def receive_message(call: Call) -> Members:
    given = call.input.get
    deliveries = await call.engine.receive(
        call.queue,
        limit=given("MaxNumberOfMessages", 1),
        visibility_s=given("VisibilityTimeout"),
        wait_s=given("WaitTimeSeconds"),
        attempt_id=given("ReceiveRequestAttemptId"),
        on_disconnect=call.on_disconnect,
    )
    names = set(given("MessageAttributeNames", ()))
    system_names = {*given("AttributeNames", ()), *given("MessageSystemAttributeNames", ())}
    call.traffic = Traffic(received=len(deliveries), empty_receives=int(not deliveries))
    return {"Messages": [_message(call, each, names, system_names) for each in deliveries]}


def _message(call: Call, delivery: Delivery, names: set[str], system_names: set[str]) -> Members:
    message: Members = {
        "MessageId": delivery.message_id,
        "ReceiptHandle": delivery.receipt_handle,
        "MD5OfBody": md5_of_body(delivery.body),
        "Body": delivery.body,
    }
    if system_names:
        everything = not _EVERYTHING.isdisjoint(system_names)
        message["Attributes"] = {
            name: value
            for name, value in call.addresses.in_callers_region(delivery.system_attributes).items()
            if everything or name in system_names
        }
    if names and delivery.attributes:
        chosen = _requested_attributes(delivery.attributes, names)
        message["MD5OfMessageAttributes"] = md5_of_attributes(chosen)
        message["MessageAttributes"] = attribute_members(chosen)
    return message


def attribute_members(attributes: Mapping[str, Attribute]) -> Members:
    return {
        name: {"DataType": kind, "StringValue" if type(value) is str else "BinaryValue": value}
        for name, (kind, value) in attributes.items()
    }


def _requested_attributes(
    attributes: Mapping[str, Attribute], names: Collection[str]
) -> Mapping[str, Attribute]:
    if not _EVERYTHING.isdisjoint(names):
        return attributes
    prefixes = tuple(name.removesuffix(".*") for name in names if name.endswith(".*"))
    return {
        name: value
        for name, value in attributes.items()
        if name in names or name.startswith(prefixes)
    }
