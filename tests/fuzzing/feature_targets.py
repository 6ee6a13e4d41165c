"""The text that rowq's own features parse. These targets need a `FeatureWorld`.

No webhook is ever posted: its settings are only stored, and its replies are made up.
"""

import json
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import h11

from rowq.engine import MAX_VISIBILITY_S
from rowq.engine.cron.schedule import parse_schedule
from rowq.engine.model.causes import MAX_CAUSE_CHARACTERS, cause_of
from rowq.pump.webhooks.reply import Reply
from rowq.webhooks.addresses import Url
from tests.behaviour.clients import text as typed
from tests.fuzzing.feature_world import ATTRIBUTES, LIMITED, RATE, TOPICS, topic_arn
from tests.fuzzing.targets import PATTERNS, Target, as_bytes, documents, in_base64, query_request
from tests.fuzzing.world import BODIES, NOW_MS, QUEUES, arn


def texts(*specimens):
    return lambda _: list(specimens)


def decoded(attempt):
    """For a member that is no string. The text is its JSON."""

    async def with_value(world, text):
        value = text
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
        await attempt(world, value)

    return with_value


async def rate_limit(world, value):
    for queue in (LIMITED, "jobs.fifo"):
        limits = {"RateLimit": value, "GroupRateLimit": value}
        await world.call("SetQueueAttributes", QueueUrl=queue, Attributes=limits)
        await world.call("SetGroupLimits", QueueUrl=queue, MessageGroupId="g", RateLimit=value)
        await world.call("ReceiveMessage", QueueUrl=queue, VisibilityTimeout=0)


async def schedule(world, text):
    expression, _, zone = text.partition("|")
    zone = zone or "UTC"
    if "CronJob" in await world.put_cron_job(Name="job", Expression=expression, TimeZone=zone):
        times = parse_schedule(expression, zone)
        assert NOW_MS < times.after(NOW_MS) < times.after(times.after(NOW_MS))


async def webhook(world, *, url="https://app.test/hook", **members):
    """What is accepted must be something that the HTTP library can send."""
    if "Webhook" in await world.call("PutWebhook", QueueUrl=LIMITED, Url=url, **members):
        parsed, own = Url.parse(url), members.get("Headers") or {}
        headers = [("host", parsed.authority), *(each for each in own.items() if each[1])]
        h11.Request(method="POST", target=parsed.target, headers=headers)


async def webhook_secret(world, secret):
    await webhook(world, Secret=secret)
    await world.call("RotateWebhookSecret", QueueUrl=LIMITED, Secret=secret)


async def webhook_reply(world, text):
    retry_after, date, body = [*text.split("\n", 2), "", ""][:3]
    reply = Reply(503, {"retry-after": retry_after, "date": date}, as_bytes(body), is_whole=False)
    assert 0 <= (reply.retry_after_s(NOW_MS // 1000) or 0) <= MAX_VISIBILITY_S
    assert "s3cr3tw0rd" not in reply.excerpt(["Bearer s3cr3tw0rd"])


async def filter_policy(scope, world, policy):
    attributes = {"FilterPolicy": policy, "FilterPolicyScope": scope}
    await world.subscribe(TOPICS[0], QUEUES[0], **attributes)
    await world.publish(BODIES[0], MessageAttributes=ATTRIBUTES)


async def filtered_message(world, text):
    """A refused attribute must not keep the body from its filter, so they are published apart."""
    on_body = {"FilterPolicy": json.dumps(PATTERNS[0]["body"]), "FilterPolicyScope": "MessageBody"}
    await world.subscribe(TOPICS[0], QUEUES[0], **on_body)
    await world.subscribe(TOPICS[1], QUEUES[1], FilterPolicy=json.dumps(ON_ATTRIBUTES))
    await world.publish(text, Subject=text[:100])
    await world.publish("a", MessageAttributes={"tags": typed(text, "String.Array")})


async def filtered_number(world, text):
    await world.subscribe(TOPICS[0], QUEUES[0], FilterPolicy=json.dumps(ON_ATTRIBUTES))
    await world.publish("a", MessageAttributes=ATTRIBUTES | {"total": typed(text, "Number")})


async def message_structure(world, message):
    await world.publish(message, MessageStructure="json")


async def subscription_arn(world, text):
    await world.call("GetSubscriptionAttributes", SubscriptionArn=text)
    await world.call("GetTopicAttributes", TopicArn=text.rpartition(":")[0])


async def error_text(world, error):
    cause = cause_of(error)
    assert len(cause) <= MAX_CAUSE_CHARACTERS
    assert len(cause.splitlines()) <= 1
    for queue in QUEUES:
        await world.call("SendMessage", QueueUrl=queue, MessageBody=error[:9], MessageGroupId="e")
        received = await world.call("ReceiveMessage", QueueUrl=queue)
        for message in received.get("Messages", []):
            members = {"QueueUrl": queue, "ReceiptHandle": message["ReceiptHandle"]}
            await world.call("ReleaseMessage", **members, Outcome="REJECT", Error=error)
            form = f"Action=GetMessageHistory&QueueUrl={queue}&MessageId={message['MessageId']}"
            await world.raw(form.encode(), {})
    await world.raw(b"Action=PeekMessages&QueueUrl=dead", {})
    await world.call("PeekMessages", QueueUrl="dead")
    await world.call("PeekMessages", QueueUrl="dead", Filter=json.dumps({"cause": [cause]}))


async def stored_pattern(world, value):
    for state in ({}, {"State": "ARCHIVED"}):
        await world.call("PeekMessages", QueueUrl="jobs", Filter=value, **state)
    members = {"SourceArn": arn("jobs"), "Filter": value}
    await world.call("StartCancelTask", **members | {"SourceArn": arn(LIMITED)})
    await world.call("StartReplayTask", **members, StartTime=0, EndTime=NOW_MS + 1)
    await world.advance_tasks()


async def searched_body(world, body):
    await world.call("SendMessage", QueueUrl="jobs", MessageBody=body)
    for term in ("order.id=7", body[1:4]):
        await world.call("PeekMessages", QueueUrl="jobs", Filter=json.dumps({"search": [term]}))


async def listing_token(world, token):
    for action in ("DescribeQueues", "ListTopics", "ListSubscriptions"):
        await world.call(action, NextToken=token)
    await world.call("ListSubscriptionsByTopic", TopicArn=topic_arn(TOPICS[0]), NextToken=token)
    await world.call("ListGroups", QueueUrl=LIMITED, NextToken=token)
    for queue in QUEUES:
        await world.call("ListGroups", QueueUrl=queue, NextToken=token)
        await world.call("ListCronJobs", QueueUrl=queue, NextToken=token)
        await world.call("PeekMessages", QueueUrl=queue, State="ARCHIVED", NextToken=token)


async def new_message_id(world, message_id):
    await world.call("StartCancelTask", SourceArn=arn("jobs"), MessageIds=[message_id])
    for queue in (*QUEUES, LIMITED):
        await world.call("GetMessageHistory", QueueUrl=queue, MessageId=message_id)
        await world.call("GetMessage", QueueUrl=queue, MessageId=message_id, IncludeArchived=True)
    await world.advance_tasks()


def sns_form(action, parameters):
    return urlencode({"Action": action, "Version": "2010-03-31", **parameters}, safe=":")


ON_ATTRIBUTES = {
    "colour": ["red", {"prefix": "r"}, {"anything-but": ["blue"]}],
    "$or": [{"total": [{"numeric": [">=", 0, "<", 1e3]}]}, {"tags": ["a", 1, {"exists": False}]}],
}
_ENTRY = "PublishBatchRequestEntries.member.1"
SNS_FORMS = [
    sns_form(
        "PublishBatch",
        {
            "TopicArn": topic_arn(TOPICS[0]),
            f"{_ENTRY}.Id": "a",
            f"{_ENTRY}.Message": "é",
            f"{_ENTRY}.Subject": "b",
            f"{_ENTRY}.MessageAttributes.entry.1.Name": "k",
            f"{_ENTRY}.MessageAttributes.entry.1.Value.DataType": "Binary",
            f"{_ENTRY}.MessageAttributes.entry.1.Value.BinaryValue": "AA==",
        },
    ),
    sns_form(
        "CreateTopic",
        {
            "Name": "new",
            "Attributes.entry.1.key": "MaximumMessageSize",
            "Attributes.entry.1.value": "2048",
            "Tags.member.1.Key": "k",
            "Tags.member.1.Value": "v",
        },
    ),
    sns_form(
        "Subscribe",
        {
            "TopicArn": topic_arn(TOPICS[0]),
            "Protocol": "sqs",
            "Endpoint": arn(LIMITED),
            "Attributes.entry.1.key": "FilterPolicy",
            "Attributes.entry.1.value": '{"total":[5]}',
        },
    ),
]
ERRORS = [
    'Traceback (most recent call last):\n  File "a.py", line 3, in f\nKeyError: cus_9s6XKzkN',
    'Exception in thread "main" a.BException: status 503\n\tat a.B(B.java:7)\nCaused by: c.D: 1',
    "ExceptionGroup: two (2 sub-exceptions)\nCaused by \x1b[31mValueError: a@b.test at ::1",
    '{"errorType": "TimeoutError", "errorMessage": "after 3.0 s on Mon, 4 Jan"}',
]

FEATURE_TARGETS = {
    "rate limit": Target(documents(RATE), rate_limit),
    "cron expression": Target(
        texts("*/15 9-17 1,L jan-oct mon-sun", "0 0 * * 5#2", "0 0 LW * *", "every 1h30m"), schedule
    ),
    "time zone": Target(texts("30 2 * * *|Europe/Berlin", "* 2 * 3 0|Etc/GMT+12"), schedule),
    "webhook URL": Target(
        texts("https://a1.app.test:8443/a%20b?c=1#d"), lambda world, url: webhook(world, url=url)
    ),
    "webhook headers": Target(
        documents({"Authorization": "Bearer abc", "X-1": "a"}),
        decoded(lambda world, headers: webhook(world, Headers=headers)),
    ),
    "webhook secret": Target(texts("whsec_" + "abc0" * 8), webhook_secret),
    "webhook reply": Target(
        texts("120\n\ns3cr3tw0rd a", "Fri, 15 Jan 2027 08:01:00 GMT\nFri Jan 15 08:00:00 2027\né"),
        webhook_reply,
    ),
    "SNS request": Target(texts(*SNS_FORMS), query_request),
    "subscription ARN": Target(lambda world: world.subscriptions, subscription_arn),
    "filter policy": Target(documents(ON_ATTRIBUTES), partial(filter_policy, "MessageAttributes")),
    "filter policy on a body": Target(
        documents(*(PATTERNS[each]["body"] for each in (0, 1, 3))),
        partial(filter_policy, "MessageBody"),
    ),
    "published body": Target(documents({"total": 5, "from": "::1"}, ["a", 1.5]), filtered_message),
    "published number": Target(texts("1.50e2"), filtered_number),
    "message structure": Target(documents({"default": "a", "sqs": "b"}), message_structure),
    "error text": Target(texts(*ERRORS), error_text),
    "search filter": Target(
        documents({"search": ["total=5", "É"]}, {"error": [{"prefix": "a"}], "cause": ["<*>"]}),
        stored_pattern,
    ),
    "searched body": Target(documents({"order": {"id": 7, "to": ["\\é", None]}}), searched_body),
    "listing token": Target(lambda world: list(world.tokens.values()), listing_token),
    "decoded listing token": Target(texts("after:events"), in_base64(listing_token)),
    "archived message id": Target(lambda world: world.ids["jobs"], new_message_id),
}
