"""PeekMessages and GetMessage, which read messages without leasing them."""

from rowq.engine import FailedDelivery, InvalidParameterValue, Peeked, Period, State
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
        period=_period(call),
    )
    return {"Messages": [_message(call, each) for each in messages], "NextToken": token}


async def get_message(call: Call) -> Members:
    peeked = await call.engine.get_message(
        call.queue, call.input["MessageId"], or_archived=call.input.get("IncludeArchived", False)
    )
    return {"Message": _message(call, peeked)}


def _period(call: Call) -> Period:
    given, whole = call.input.get, Period()
    if given("State") != State.ARCHIVED and not {"StartTime", "EndTime"}.isdisjoint(call.input):
        raise InvalidParameterValue("StartTime and EndTime apply only to the State ARCHIVED.")
    return Period(given("StartTime", whole.start_ms), given("EndTime", whole.end_ms))


def _message(call: Call, peeked: Peeked) -> Members:
    return {
        "MessageId": peeked.message_id,
        "Body": peeked.body,
        "Attributes": call.addresses.in_callers_region(peeked.system_attributes),
        "MessageAttributes": attribute_members(peeked.attributes),
        "State": peeked.state.value,
        "DueTimestamp": peeked.due_ms,
        "ReceiveCount": peeked.receives,
        "Failures": [failure_members(each) for each in peeked.failures],
    }


def failure_members(failure: FailedDelivery) -> Members:
    return {
        "Timestamp": failure.time_ms,
        "ReceiveCount": failure.receives,
        "Type": failure.type.value,
        "Error": failure.error,
        "Cause": failure.cause,
    }
