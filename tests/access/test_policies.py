import json

import pytest

from tests.access.site import queue_arn, role_arn, session_arn
from tests.handlers.events import ACCOUNT, KEY

WORKER = session_arn("worker")
TLS_ONLY = {"Bool": {"aws:SecureTransport": "false"}}
FROM_TOPIC = {"ArnEquals": {"aws:SourceArn": f"arn:aws:sns:us-east-1:{ACCOUNT}:events"}}


def statement(effect, **elements):
    usual = {"Principal": "*", "Action": "sqs:SendMessage", "Resource": queue_arn("orders")}
    merged = {"Effect": effect, **usual, **elements}
    return {name: value for name, value in merged.items() if value is not None}


def set_policy(site, *statements, by=KEY):
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    return site.call("SetQueueAttributes", by=by, QueueUrl="orders", Attributes={"Policy": policy})


@pytest.mark.parametrize(
    ("elements", "applies"),
    [
        ({}, True),
        ({"Principal": {"AWS": "*"}}, True),
        ({"Principal": {"AWS": [ACCOUNT, role_arn("worker")]}}, True),
        ({"Principal": {"AWS": [role_arn("other"), role_arn("path/Worker")]}}, True),
        ({"Principal": {"AWS": WORKER, "Service": "sns.amazonaws.com"}}, True),
        ({"Principal": {"AWS": session_arn("worker", "task-2")}}, False),
        ({"Principal": {"AWS": role_arn("work")}}, False),
        ({"Principal": {"AWS": 12 * "9"}}, False),
        ({"Principal": {"Service": "*"}}, False),
        ({"Principal": {"Service": "sns.amazonaws.com"}, "Condition": FROM_TOPIC}, False),
        ({"Principal": {"AWS": "*"}, "Condition": FROM_TOPIC}, False),
        ({"Condition": {"StringEquals": {"AWS:SourceAccount": [ACCOUNT]}}}, False),
        ({"Condition": {"StringEquals": {"aws:SourceOwner": ACCOUNT}}}, False),
        ({"Condition": {"ForAnyValue:ArnNotLike": {"aws:SourceArn": "arn:*"}}}, False),
        ({"Condition": {"Null": {"aws:SourceArn": "false"}}}, False),
        ({"Condition": FROM_TOPIC | {"IpAddress": {"aws:SourceIp": "192.0.2.0/24"}}}, False),
        ({"Action": ["SQS:send*"]}, True),
        ({"Action": "*"}, True),
        ({"Action": "sqs:ReceiveMessage"}, False),
        ({"Action": "sqs:[s]endMessage"}, False),
        ({"Action": None, "NotAction": "sqs:ReceiveMessage"}, True),
        ({"Action": None, "NotAction": "sqs:SendMessage"}, False),
        ({"Resource": None}, True),
        ({"Resource": "arn:aws:sqs:us-east-1:1*"}, True),
        ({"Resource": "arn:aws:sqs:eu-west-1:000000000000:orders"}, True),
        ({"Resource": queue_arn("orders-dlq")}, False),
        ({"Resource": None, "NotResource": queue_arn("orders")}, False),
        ({"Condition": {"Bool": {"aws:securetransport": [True]}}}, True),
        ({"Condition": TLS_ONLY}, False),
    ],
)
def test_a_statement_allows_or_denies_where_it_applies(site, elements, applies):
    assert set_policy(site, statement("Allow", **elements)).error is None
    assert site.can_send(WORKER) == applies
    site.role("worker", Send=["orders"])
    assert set_policy(site, statement("Deny", **elements)).error is None
    assert site.can_send(WORKER) != applies


@pytest.mark.parametrize("account", [ACCOUNT, f"arn:aws:iam::{ACCOUNT}:root"])
def test_allowing_the_queues_own_account_defers_to_scopes_and_grants(site, account):
    inside = [site.key(Send=["orders"]), site.role("producer", Send=["orders"])]
    outside = [site.key(Send=["emails"]), site.role("other", Consume=["orders"]), WORKER]
    set_policy(site, statement("Allow", Principal={"AWS": account}, Action="sqs:*"))
    assert all(map(site.can_send, inside))
    assert not any(map(site.can_send, outside))
    assert site.call("PurgeQueue", by=inside[0], QueueUrl="orders").error == "AccessDenied"
    set_policy(site, statement("Deny", Principal={"AWS": account}))
    assert not any(map(site.can_send, inside))


@pytest.mark.parametrize(
    "condition",
    [
        {"ArnNotEquals": FROM_TOPIC["ArnEquals"]},
        {"ArnLikeIfExists": FROM_TOPIC["ArnEquals"]},
        {"ForAllValues:StringEquals": {"aws:SourceAccount": ACCOUNT}},
        {"Null": {"aws:SourceArn": "true"}},
    ],
)
def test_a_condition_that_holds_without_a_source_denies_but_never_allows(site, condition):
    assert set_policy(site, statement("Allow", Condition=condition)).error is None
    assert (site.can_send(WORKER), site.can_send(KEY)) == (False, True)
    assert set_policy(site, statement("Deny", Condition=condition)).error is None
    assert not site.can_send(KEY)


def test_a_deny_beats_an_allow_and_the_admin_key_and_covers_the_batch(site):
    set_policy(site, statement("Allow"), statement("Deny"), statement("Allow"))
    entries = [{"Id": "1", "MessageBody": "hello"}]
    for caller in (KEY, WORKER):
        assert not site.can_send(caller)
        batch = site.call("SendMessageBatch", by=caller, QueueUrl="orders", Entries=entries)
        assert batch.error == "AccessDenied"


@pytest.mark.parametrize("action", ["PurgeQueue", "DeleteMessage", "ReceiveMessage"])
def test_a_cancel_task_gets_round_no_deny(site, action):
    task = {"SourceArn": queue_arn("orders"), "Filter": '{"body": ["a"]}', "DryRun": True}
    set_policy(site, statement("Deny", Action=f"sqs:{action}"))
    assert site.call("StartCancelTask", by=KEY, **task).error == "AccessDenied"
    set_policy(site, statement("Deny", Action="sqs:SendMessage"))
    assert site.call("StartCancelTask", by=KEY, **task).error is None


def test_a_policy_reaches_only_its_own_queue_and_only_known_callers(site):
    key = site.key(Consume=["emails"])
    set_policy(site, statement("Allow", Action="*", Resource="*"))
    assert site.can_send(key)
    assert not site.can_send(key, "orders-dlq")
    assert not site.can_send(None)
    assert site.call("ListKeys", by=key).error == "AccessDenied"


def test_a_policy_can_name_a_key(site):
    named, other = site.key(Send=["orders"]), site.key(Send=["orders"])
    set_policy(site, statement("Deny", Principal={"AWS": named["id"]}))
    assert (site.can_send(named), site.can_send(other)) == (False, True)


def test_insisting_on_tls_shuts_out_plain_http_but_not_the_loopback_server(site):
    set_policy(site, statement("Deny", Action="sqs:*", Condition=TLS_ONLY))
    assert [site.can_send(KEY, at=at) for at in ("keys", "keyed", "open")] == [True, False, True]


def test_add_permission_lets_another_accounts_callers_in_until_it_is_removed(site):
    label, partner = {"QueueUrl": "orders", "Label": "senders"}, session_arn("a", account=12 * "9")
    site.must("AddPermission", **label, AWSAccountIds=[ACCOUNT, 12 * "9"], Actions=["SendMessage"])
    assert site.can_send(partner)
    assert not site.can_send(WORKER)
    assert not site.can_send(session_arn("a", account=12 * "8"))
    assert site.call("ReceiveMessage", by=partner, QueueUrl="orders").error == "AccessDenied"
    site.must("RemovePermission", **label)
    assert not site.can_send(partner)


def test_only_the_owner_can_undo_a_lock_out(site):
    admin = site.key(Admin=["orders"])
    set_policy(site, statement("Deny", Action="*"))
    assert set_policy(site, by=admin).error == "AccessDenied"
    assert set_policy(site).error is None
    assert site.can_send(admin)


def test_a_queues_admin_can_edit_its_policy_but_not_lift_a_deny_from_itself(site):
    admin = site.key(Admin=["orders"])
    deny = statement("Deny", Sid="no", Principal={"AWS": admin["id"]})
    set_policy(site, deny)
    assert set_policy(site, deny, statement("Allow"), by=admin).error is None
    assert set_policy(site, by=admin).error == "AccessDenied"
    removal = site.call("RemovePermission", by=admin, QueueUrl="orders", Label="no")
    assert removal.error == "AccessDenied"
    assert not site.can_send(admin)


def test_leave_to_edit_a_policy_is_not_leave_to_do_everything(site):
    set_policy(site, statement("Allow", Action="sqs:AddPermission"))
    members = {"QueueUrl": "orders", "Label": "me", "AWSAccountIds": [12 * "9"], "Actions": ["*"]}
    partner = session_arn("worker", account=12 * "9")
    assert "gain" in site.call("AddPermission", by=partner, **members).message


@pytest.mark.parametrize(
    ("elements", "reason"),
    [
        ({"Condition": {"ArnEquals": {"aws:PrincipalArn": "a"}}}, "ArnEquals on aws:PrincipalArn"),
        ({"Condition": {"ArnEqual": {"aws:SourceArn": "a"}}}, "ArnEqual on aws:SourceArn"),
        ({"Condition": {"ArnEquals": {"aws:SourceArn": []}}}, "aws:SourceArn must be a string"),
        ({"Condition": {"StringNotEquals": {"aws:SourceArn": "a", "aws:SourceVpc": "b"}}}, "Vpc"),
        ({"Condition": {"Bool": {"aws:ViaAWSService": "true"}}}, "aws:ViaAWSService"),
        ({"Condition": {"Null": {"aws:SecureTransport": "true"}}}, "Null"),
        ({"Condition": {"Bool": {"aws:SecureTransport": "no"}}}, "true or false"),
        ({"Condition": []}, "Condition"),
        ({"condition": TLS_ONLY}, "condition"),
        ({"Effect": ["Deny"]}, "Allow or Deny"),
        ({"Principal": None}, "Principal"),
        ({"Principal": None, "NotPrincipal": {"AWS": ACCOUNT}}, "NotPrincipal"),
        ({"Principal": {"Federated": "x"}}, "Federated"),
        ({"Principal": {"AWS": role_arn("*")}}, "principal"),
        ({"Action": None}, "Action"),
        ({"Action": "SendMessage"}, "service"),
        ({"NotAction": "*"}, "not both"),
        ({"Resource": queue_arn("${aws:username}")}, "variables"),
    ],
)
def test_what_would_not_be_enforced_is_refused_with_the_reason(site, elements, reason):
    answer = set_policy(site, statement("Deny", **elements))
    assert (answer.error, reason in answer.message) == ("InvalidAttributeValue", True)
    assert site.can_send(KEY)


def test_a_stored_policy_that_cannot_be_read_denies_until_it_is_replaced(site, caplog):
    site.run(site.engine.set_attributes("orders", {"Policy": "garbled"}))
    assert not site.can_send(KEY)
    assert "orders is unreadable" in caplog.text
    set_policy(site)
    assert site.can_send(KEY)


@pytest.mark.parametrize("denied", ["sqs:ReceiveMessage", "sqs:DeleteMessage"])
def test_a_webhook_is_no_way_around_a_deny(site, denied):
    deny = {"Statement": {"Effect": "Deny", "Principal": "*", "Action": denied}}
    site.must("SetQueueAttributes", QueueUrl="orders", Attributes={"Policy": json.dumps(deny)})
    assert (
        site.call("PutWebhook", QueueUrl="orders", Url="https://app.test").error == "AccessDenied"
    )
