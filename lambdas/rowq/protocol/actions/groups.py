"""SetGroupLimits and ListGroups."""

from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members

DEFAULT_RESULTS = 10


async def set_group_limits(call: Call) -> None:
    given = call.input.get
    await call.engine.set_group_limits(
        call.queue,
        call.input["MessageGroupId"],
        paused=given("Paused"),
        rate=given("RateLimit"),
        max_in_flight=given("MaxInFlight"),
        reset=given("Reset", False),
    )


async def list_groups(call: Call) -> Members:
    given = call.input.get
    groups, token = await call.engine.list_groups(
        call.queue,
        group_id=given("MessageGroupId"),
        limit=given("MaxResults", DEFAULT_RESULTS),
        token=given("NextToken"),
    )
    listed = [
        {
            "MessageGroupId": group_id,
            "ApproximateNumberOfMessages": counts.visible,
            "ApproximateNumberOfMessagesNotVisible": counts.in_flight,
            "ApproximateNumberOfMessagesDelayed": counts.delayed,
            "ApproximateAgeOfOldestMessage": counts.age_s(call.engine.clock.now_ms()),
            "HeldBackBy": list(held_back_by),
            "Paused": override.is_paused,
            "RateLimit": override.rate and override.rate.to_json(),
            "MaxInFlight": override.max_in_flight or None,
        }
        for group_id, counts, override, held_back_by in groups
    ]
    return {"Groups": listed, "NextToken": token}
