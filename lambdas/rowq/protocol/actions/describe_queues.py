"""DescribeQueues, which counts many queues in one call."""

from dataclasses import replace

from rowq.access.errors import AccessDenied
from rowq.engine import (
    QUEUE_NAME,
    InvalidParameterValue,
    QueueDoesNotExist,
    gather_all,
)
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.pagination import page_of_names, token_after
from rowq.protocol.actions.webhooks import webhook_members
from rowq.protocol.errors import Failure
from rowq.protocol.model import Members
from rowq.store import Item, NewerFormat
from rowq.webhooks.record import Webhook, WebhookRecords

LIMITS = ("RateLimit", "MaxInFlight", "GroupRateLimit", "GroupMaxInFlight")
DEFAULT_RESULTS = 250
MAX_NAMES = 16
COUNTS_AT_ONCE = 16
# A page ends early after this long, because one count of a long queue can take seconds.
TIMEOUT_MS = 5_000


async def describe_queues(call: Call) -> Members:
    engine = call.engine
    until_ms, (names, token) = engine.clock.now_ms() + TIMEOUT_MS, await _page(call)
    webhooks = await WebhookRecords(engine).items_between(names[0], names[-1]) if names else {}
    described: list[Members | None] = []
    for start in range(0, len(names), COUNTS_AT_ONCE):
        if start and engine.clock.now_ms() >= until_ms:
            token = token_after(names[start - 1])
            break
        chunk = names[start : start + COUNTS_AT_ONCE]
        described += await gather_all([_entry(call, name, webhooks.get(name)) for name in chunk])
    return {"Queues": [*filter(None, described)], "NextToken": token}


async def _page(call: Call) -> tuple[list[str], str | None]:
    if "QueueNames" not in call.input:
        prefix = call.input.get("QueueNamePrefix", "")
        return await page_of_names(
            replace(call, input={"MaxResults": DEFAULT_RESULTS, **call.input}),
            lambda after, limit: call.engine.list_queues(prefix, after=after, limit=limit),
        )
    names = sorted(set(call.input["QueueNames"]))
    if len(names) > MAX_NAMES or len(call.input) > 1:
        raise InvalidParameterValue(
            f"QueueNames takes at most {MAX_NAMES} names, and no other parameter beside it."
        )
    return [name for name in names if QUEUE_NAME.fullmatch(name)], None


async def _entry(call: Call, name: str, webhook_item: Item | None) -> Members | None:
    """A queue that cannot be read gets an error of its own, so that it does not hide the others."""
    try:
        await call.permissions.require("GetQueueAttributes", name)
        return {"QueueName": name} | await _description(call, name, webhook_item)
    except QueueDoesNotExist:
        return None
    except (AccessDenied, NewerFormat) as error:
        # A queue outside the caller's scope is left out, exactly as a missing one is.
        is_listed = call.caller.scope.covers(name)
        return {"QueueName": name, "Error": Failure.of(error).message} if is_listed else None


async def _description(call: Call, name: str, webhook_item: Item | None) -> Members:
    engine = call.engine
    queue, counts = await engine.queue(name), await engine.counts(name)
    now_ms, policy = engine.clock.now_ms(), queue.redrive_policy
    members: Members = {
        "ApproximateNumberOfMessages": counts.visible,
        "ApproximateNumberOfMessagesNotVisible": counts.in_flight,
        "ApproximateNumberOfMessagesDelayed": counts.delayed,
        "ApproximateAgeOfOldestMessage": counts.age_s(now_ms),
        "MessageRetentionPeriod": queue.retention_s,
        "Paused": queue.is_paused,
        "DeadLetterQueueName": policy and policy.target,
        "Limits": [limit for limit in LIMITS if queue.attributes.get(limit)],
        "HeldBackBy": await engine.held_back_by(queue, counts),
    }
    if webhook_item and "GetWebhook" in await call.permissions.allowed_on(name):
        webhook = Webhook.from_item(name, webhook_item)
        if webhook.queue_created_ms == queue.created_ms:
            members["Webhook"] = webhook_members(webhook, now_ms)
    return members
