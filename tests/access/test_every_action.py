"""Every action, on every endpoint, for every kind of caller."""

import json
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from rowq.access import rules
from rowq.access.cache import CACHE_MS
from rowq.protocol.actions import BY_NAME
from tests.access.site import queue_arn, role_arn, session_arn
from tests.handlers.events import KEY

# Who may do a thing to the queue `orders`. Each set holds the callers of the one before it.
OWNERS = {"admin key", "key for everything", "role for everything"}
ADMINS = OWNERS | {"admin of orders", "admin of ord*", "subscriber and admin of orders"}
SENDERS = ADMINS | {"send-only", "granted role"}
CONSUMERS = ADMINS | {"consume-only"}
USERS = SENDERS | CONSUMERS
# Who may do a thing to the topic `orders`, which shares only its name with the queue.
TOPIC_ADMINS = OWNERS | {"admin of the topic"}
PUBLISHERS = TOPIC_ADMINS | {"publishing role"}
SUBSCRIBERS = TOPIC_ADMINS | {"subscriber", "subscriber and admin of orders"}
HOLDERS = USERS | PUBLISHERS | SUBSCRIBERS | {"admin of another topic"}
HOLDERS |= {"another queue's key", "key for orders-dlq", "key for order"}

URL = {"QueueUrl": "https://queue.test/123456789012/orders"}
SOURCE = {"SourceArn": queue_arn("orders")}
HANDLE = {"ReceiptHandle": "AAAA", "VisibilityTimeout": 1}
MESSAGE = {"MessageId": "01a3185c-4c4a-7000-9cd3-884b478ed2c0"}
TASK = b64encode(json.dumps({"taskId": "1", "sourceArn": queue_arn("orders")}).encode()).decode()
GRANT = {"PrincipalArn": role_arn("other"), "Scope": {"Send": ["orders"]}}
TOPIC = {"TopicArn": "arn:aws:sns:::orders"}
RESOURCE = {"ResourceArn": TOPIC["TopicArn"]}
SUBSCRIPTION = {"SubscriptionArn": TOPIC["TopicArn"] + ":1"}
ENTRY = {"Id": "1", "Message": "hello"}

ROWS = {
    "SendMessage": (SENDERS, URL | {"MessageBody": "hello"}),
    "SendMessageBatch": (SENDERS, URL | {"Entries": [{"Id": "1", "MessageBody": "hello"}]}),
    "ReceiveMessage": (CONSUMERS, URL),
    "DeleteMessage": (CONSUMERS, URL | HANDLE),
    "DeleteMessageBatch": (CONSUMERS, URL | {"Entries": [{"Id": "1", **HANDLE}]}),
    "ChangeMessageVisibility": (CONSUMERS, URL | HANDLE),
    "ChangeMessageVisibilityBatch": (CONSUMERS, URL | {"Entries": [{"Id": "1", **HANDLE}]}),
    "ReleaseMessage": (CONSUMERS, URL | HANDLE),
    "ReleaseMessageBatch": (CONSUMERS, URL | {"Entries": [{"Id": "1", **HANDLE}]}),
    "GetQueueUrl": (USERS, {"QueueName": "orders"}),
    "GetQueueAttributes": (USERS, URL | {"AttributeNames": ["All"]}),
    "ListQueueTags": (USERS, URL),
    "CreateQueue": (ADMINS, {"QueueName": "orders"}),
    "SetQueueAttributes": (ADMINS, URL | {"Attributes": {"DelaySeconds": "1"}}),
    "PurgeQueue": (ADMINS, URL),
    "DeleteQueue": (ADMINS, URL),
    "TagQueue": (ADMINS, URL | {"Tags": {"team": "a"}}),
    "UntagQueue": (ADMINS, URL | {"TagKeys": ["team"]}),
    "AddPermission": (ADMINS, URL | {"Label": "a", "AWSAccountIds": [12 * "9"], "Actions": ["*"]}),
    "RemovePermission": (ADMINS, URL | {"Label": "a"}),
    "ListDeadLetterSourceQueues": (ADMINS, URL),
    "StartMessageMoveTask": (ADMINS, SOURCE),
    "ListMessageMoveTasks": (ADMINS, SOURCE),
    "CancelMessageMoveTask": (ADMINS, {"TaskHandle": TASK}),
    "StartSelectiveMoveTask": (ADMINS, SOURCE | {"DryRun": True}),
    "StartReplayTask": (ADMINS, SOURCE | {"StartTime": 0, "EndTime": 1}),
    "StartCancelTask": (ADMINS, SOURCE | {"Filter": '{"body": ["a"]}', "DryRun": True}),
    "GetMessageMoveTask": (ADMINS, {"TaskHandle": TASK}),
    "PeekMessages": (CONSUMERS, URL),
    "GetMessage": (CONSUMERS, URL | MESSAGE),
    "GetMessageHistory": (CONSUMERS, URL | MESSAGE),
    "CancelMessage": (CONSUMERS, URL | MESSAGE),
    "ListGroups": (CONSUMERS, URL),
    "SetGroupLimits": (ADMINS, URL | {"MessageGroupId": "a", "Paused": True}),
    "PutCronJob": (ADMINS, URL | {"Name": "a", "Expression": "@daily", "MessageBody": "hello"}),
    "ListCronJobs": (CONSUMERS, URL),
    "PauseCronJob": (ADMINS, URL | {"Name": "a"}),
    "ResumeCronJob": (ADMINS, URL | {"Name": "a"}),
    "DeleteCronJob": (ADMINS, URL | {"Name": "a"}),
    "PutWebhook": (ADMINS, URL | {"Url": "https://app.test/hook"}),
    "GetWebhook": (ADMINS, URL),
    "DeleteWebhook": (ADMINS, URL),
    "RotateWebhookSecret": (ADMINS, URL),
    "CreatePayloadUpload": (SENDERS, URL | {"Size": 1, "Sha256": 64 * "0"}),
    "GetPayload": (CONSUMERS, URL | MESSAGE),
    "Publish": (PUBLISHERS, TOPIC | {"Message": "hello"}),
    "PublishBatch": (PUBLISHERS, TOPIC | {"PublishBatchRequestEntries": [ENTRY]}),
    "GetTopicAttributes": (PUBLISHERS | SUBSCRIBERS, TOPIC),
    "ListTagsForResource": (PUBLISHERS | SUBSCRIBERS, RESOURCE),
    "Subscribe": (
        OWNERS | {"subscriber and admin of orders"},
        TOPIC | {"Protocol": "sqs", "Endpoint": queue_arn("orders")},
    ),
    # This subscription does not exist. `test_topic_rights.py` has the rights on its queue.
    "Unsubscribe": (SUBSCRIBERS, SUBSCRIPTION),
    "GetSubscriptionAttributes": (SUBSCRIBERS, SUBSCRIPTION),
    "SetSubscriptionAttributes": (SUBSCRIBERS, SUBSCRIPTION | {"AttributeName": "FilterPolicy"}),
    "ListSubscriptionsByTopic": (SUBSCRIBERS, TOPIC),
    "CreateTopic": (TOPIC_ADMINS, {"Name": "orders"}),
    "SetTopicAttributes": (TOPIC_ADMINS, TOPIC | {"AttributeName": "DisplayName"}),
    "DeleteTopic": (TOPIC_ADMINS, TOPIC),
    "TagResource": (TOPIC_ADMINS, RESOURCE | {"Tags": [{"Key": "team", "Value": "a"}]}),
    "UntagResource": (TOPIC_ADMINS, RESOURCE | {"TagKeys": ["team"]}),
    "ListTopics": (HOLDERS, {}),
    "ListSubscriptions": (HOLDERS, {}),
    "ListQueues": (HOLDERS, {}),
    "DescribeQueues": (HOLDERS, {}),
    "ListRecentTasks": (HOLDERS, {}),
    "GetCallerRights": (HOLDERS, {"QueueName": "orders"}),
    "CreateKey": (OWNERS, {"Name": "more", "Scope": {"Send": ["orders"]}}),
    "ListKeys": (OWNERS, {}),
    "RevokeKey": (OWNERS, {"KeyId": "RQ" + 24 * "A"}),
    "AddGrant": (OWNERS, GRANT),
    "ListGrants": (OWNERS, {}),
    "RevokeGrant": (OWNERS, GRANT),
}

DENIALS = {
    "AccessDenied",
    "InvalidClientTokenId",
    "MissingAuthenticationToken",
    "SignatureDoesNotMatch",
}


def change_body(event):
    event["body"] = b64encode(b64decode(event["body"]) + b" ").decode()


@pytest.fixture
def callers(site, clock):
    revoked = site.key(Admin=["*"])
    former = site.role("former", Admin=["*"])
    for at in ("keys", "keyed"):
        assert site.can_send(revoked, at=at)
    assert site.can_send(former)
    site.must("RevokeKey", KeyId=revoked["id"])
    site.must("RevokeGrant", PrincipalArn=role_arn("former"))
    clock.advance(CACHE_MS)
    return {
        "none": None,
        "unknown key": KEY | {"id": "RQ" + 24 * "A"},
        "wrong secret": KEY | {"secret": "wrong"},
        "revoked key": revoked,
        "stale signature": KEY,
        "altered body": KEY,
        "admin key": KEY,
        "key for everything": site.key(Admin=["*"]),
        "admin of orders": site.key(Admin=["orders"]),
        "admin of ord*": site.key(Admin=["ord*"]),
        "send-only": site.key(Send=["orders"]),
        "consume-only": site.key(Consume=["orders"]),
        "another queue's key": site.key(Admin=["emails"]),
        "key for orders-dlq": site.key(Admin=["orders-dlq"]),
        "key for order": site.key(Admin=["order"]),
        "admin of the topic": site.key(TopicAdmin=["ord*"]),
        "admin of another topic": site.key(TopicAdmin=["order"]),
        "subscriber": site.key(Subscribe=["orders"]),
        "subscriber and admin of orders": site.key(Subscribe=["orders"], Admin=["orders"]),
        "publishing role": site.role("publisher", Publish=["orders"]),
        "role for everything": site.role("operator", Admin=["*"]),
        "granted role": site.role("producer", Send=["orders"]),
        "ungranted role": session_arn("stranger"),
        "revoked role": former,
    }


def attempt(site, action, members, name, caller, endpoint):
    signed_at = datetime.now(UTC) - timedelta(minutes=20 * (name == "stale signature"))
    alter = change_body if name == "altered body" else None
    with mock.patch("botocore.auth.get_current_datetime", return_value=signed_at):
        return site.call(action, by=caller, at=endpoint, alter=alter, **members)


def should_pass(name, caller, endpoint, permitted):
    if endpoint == "open":
        return caller is not None
    # The gateway verifies callers of the IAM endpoint, and names none that it could not verify.
    return name in permitted and isinstance(caller, str) == (endpoint == "iam")


def test_every_action_has_a_rule_and_a_row():
    assert set(BY_NAME) == set(rules.RULES) == set(ROWS)


@pytest.mark.parametrize("action", BY_NAME)
def test_an_action_is_for_those_whom_its_row_names(site, callers, action):
    permitted, members = ROWS[action]
    cases = [
        (should_pass(name, caller, endpoint, permitted), name, endpoint)
        for name, caller in callers.items()
        for endpoint in ("keys", "iam", "keyed", "open")
    ]
    writes = site.store.writes
    for passes, name, endpoint in sorted(cases):
        answer = attempt(site, action, members, name, callers[name], endpoint)
        assert (answer.error not in DENIALS) == passes, (name, endpoint, answer)
        assert answer.status < 500, (name, endpoint, answer)
        assert passes or site.store.writes == writes, (name, endpoint)


@pytest.mark.parametrize("action", rules.QUEUE_RULES)
def test_rights_on_orders_neither_reach_nor_reveal_orders_dlq(site, clock, action):
    task = json.dumps({"taskId": "1", "sourceArn": queue_arn("orders-dlq")})
    text = json.dumps(ROWS[action][1]).replace("orders", "orders-dlq")
    members = json.loads(text.replace(TASK, b64encode(task.encode()).decode()))
    callers = [site.key(Admin=["orders"]), site.role("a", Admin=["orders"]), session_arn("b")]
    deny = {"Statement": {"Effect": "Deny", "Principal": "*", "Action": "sqs:*Message"}}

    def answers():
        return [site.call(action, by=caller, **members) for caller in callers]

    present = answers()
    site.must("SetQueueAttributes", QueueUrl="orders-dlq", Attributes={"Policy": json.dumps(deny)})
    denying = answers()
    site.must("DeleteQueue", QueueUrl="orders-dlq")
    assert present == denying == answers()
    assert {answer.error for answer in present} == {"AccessDenied"}


def test_an_action_with_no_rule_is_refused_even_to_the_admin(site, monkeypatch):
    monkeypatch.delitem(rules.RULES, "SendMessage")
    assert not site.can_send(KEY)


def test_a_list_and_its_tokens_hold_only_the_callers_queues(site, monkeypatch):
    monkeypatch.setattr("rowq.protocol.actions.pagination.MAX_RESULTS", 2)
    for name in ("a", "b", "orders-2", "z-hidden", "zz"):
        site.must("CreateQueue", QueueName=name)
    key = site.key(Send=["orders-*"], Consume=["b"])

    def listed(**members):
        page = site.must("ListQueues", by=key, **members)
        return [url.rpartition("/")[2] for url in page.get("QueueUrls", ())], page.get("NextToken")

    names, token = listed(MaxResults=2)
    assert (names, b64decode(token)) == (["b", "orders-2"], b"after:orders-2")
    assert listed(MaxResults=1, NextToken=token) == (["orders-dlq"], None)
    assert listed(QueueNamePrefix="em") == ([], None)


@pytest.mark.parametrize("action", ["CreateQueue", "SetQueueAttributes"])
def test_a_redrive_policy_needs_the_right_to_send_to_its_target(site, action):
    def error(key, target):
        policy = json.dumps({"deadLetterTargetArn": target, "maxReceiveCount": 3})
        members = {"QueueName": "orders", **URL, "Attributes": {"RedrivePolicy": policy}}
        return site.call(action, by=key, **members).error

    key = site.key(Admin=["orders"], Send=["orders-dlq"], Consume=["emails"])
    for target in (queue_arn("emails"), queue_arn("missing"), ["orders-dlq"]):
        assert error(key, target) == "AccessDenied"
    assert error(key, queue_arn("orders-dlq")) != "AccessDenied"


def test_a_move_needs_the_right_to_send_to_wherever_messages_go(site):
    def move(key, **members):
        source = queue_arn("orders-dlq")
        return site.call("StartMessageMoveTask", by=key, SourceArn=source, **members)

    policy = json.dumps({"deadLetterTargetArn": queue_arn("orders-dlq"), "maxReceiveCount": 1})
    for name in ("emails", "orders"):
        site.must("SetQueueAttributes", QueueUrl=name, Attributes={"RedrivePolicy": policy})
    narrow = site.key(Admin=["orders-dlq"], Send=["orders"])
    assert move(narrow, DestinationArn=queue_arn("emails")).error == "AccessDenied"
    assert move(narrow, DestinationArn=queue_arn("orders")).error != "AccessDenied"
    back = move(narrow)
    assert (back.error, "emails" in back.message) == ("AccessDenied", False)
    assert move(site.key(Admin=["orders-dlq"], Send=["orders", "emails"])).error != "AccessDenied"
