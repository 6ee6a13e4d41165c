"""PeekMessages and GetMessage, which read messages without leasing them."""

from rowq.engine import FailedDelivery, InvalidParameterValue, Peeked, State
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.receive_message import attribute_members
from rowq.protocol.model import Members

DEFAULT_RESULTS = 100


async def peek_messages(call: Call) -> Members:
    given = call.input.get
    if "State" in call.input and given("State") not in State.__members__:
        raise InvalidParameterValue.of("State", given("State"), f"Must be {' or '.join(State)}.")
    messages, token = await call.engine.peek(
        call.queue,
        state=State(call.input["State"]) if "State" in call.input else None,
        pattern=given("Filter"),
        limit=given("MaxResults", DEFAULT_RESULTS),
        token=given("NextToken"),
    )
    return {"Messages": [_message(call, each) for each in messages], "NextToken": token}


async def get_message(call: Call) -> Members:
    peeked = await call.engine.get_message(call.queue, call.input["MessageId"])
    return {"Message": _message(call, peeked)}


def _message(call: Call, peeked: Peeked) -> Members:
    return {
        "MessageId": peeked.message_id,
        "Body": peeked.body,
        "Attributes": call.addresses.in_callers_region(peeked.system_attributes),
        "MessageAttributes": attribute_members(peeked.attributes),
        "State": peeked.state.value,
        "DueTimestamp": peeked.due_ms,
        "ReceiveCount": peeked.receives,
        "Failures": [_failure(each) for each in peeked.failures],
    }


def _failure(failure: FailedDelivery) -> Members:
    return {
        "Timestamp": failure.time_ms,
        "ReceiveCount": failure.receives,
        "Type": failure.type.value,
        "Error": failure.error,
        "Cause": failure.cause,
    }
