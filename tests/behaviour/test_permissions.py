import json

import pytest

import rowq
from tests.behaviour.clients import refused

ONE, TWO = "111111111111", "222222222222"


@pytest.fixture
def add(queue):
    def add(label, accounts=(ONE,), actions=("SendMessage",)):
        queue.sqs.add_permission(
            QueueUrl=queue.url, Label=label, AWSAccountIds=accounts, Actions=actions
        )

    return add


def test_permissions_become_statements_and_the_last_takes_the_policy_with_it(queue, add):
    arn = queue.attributes("QueueArn")["QueueArn"]
    add("one")
    add("two", [ONE, TWO], ["ReceiveMessage", "*"])
    roots = [f"arn:aws:iam::{account}:root" for account in (ONE, TWO)]
    common = {"Effect": "Allow", "Resource": arn}
    assert json.loads(queue.attributes("Policy")["Policy"]) == {
        "Version": "2008-10-17",
        "Id": f"{arn}/SQSDefaultPolicy",
        "Statement": [
            {"Sid": "one", "Principal": {"AWS": roots[0]}, "Action": "SQS:SendMessage"} | common,
            {"Sid": "two", "Principal": {"AWS": roots}, "Action": ["SQS:ReceiveMessage", "SQS:*"]}
            | common,
        ],
    }
    for label in ("one", "two"):
        queue.sqs.remove_permission(QueueUrl=queue.url, Label=label)
    assert queue.attributes("Policy") == {}


def test_a_bad_permission_is_refused(queue, add):
    add("one")
    with refused("InvalidParameterValue", "Reason: Already exists."):
        add("one")
    with refused("InvalidParameterValue", "Reason: can't find label."):
        queue.sqs.remove_permission(QueueUrl=queue.url, Label="two")
    with refused("OverLimit", status=403):
        add("two", actions=8 * ["SendMessage"])
    for arguments in (["a b"], ["two", ["1"]], ["two", [ONE], ["CreateKey"]]):
        with refused("InvalidParameterValue"):
            add(*arguments)


def test_the_usual_policy_of_a_subscribed_queue_is_kept_as_written(create_queue):
    statements = [
        {
            "Effect": "Deny",
            "Principal": {"AWS": "*"},
            "Action": "sqs:*",
            "Condition": {"Bool": {"aws:SecureTransport": "false"}},
        },
        {
            "Effect": "Allow",
            "Principal": {"Service": "sns.amazonaws.com"},
            "Action": "sqs:SendMessage",
            "Condition": {"ArnEquals": {"aws:SourceArn": f"arn:aws:sns:us-east-1:{ONE}:events"}},
        },
    ]
    statements.append(statements[1] | {"Principal": {"AWS": "*"}})
    policy = json.dumps({"Statement": statements}, indent=2)
    queue = create_queue(Policy=policy)
    assert queue.attributes("Policy") == {"Policy": policy}
    assert queue.send()["MessageId"]


def test_a_queue_is_not_created_with_a_policy_that_cannot_be_read(create_queue):
    for policy in ("{", "[]", '{"Statement": [1]}', '{"Id": "a", "Id": "b"}', 10_000 * "["):
        with refused("InvalidAttributeValue", "Policy"):
            create_queue(Policy=policy)


def test_grants_add_up_and_keys_and_grants_are_listed_across_pages(server, monkeypatch):
    monkeypatch.setattr("rowq.protocol.actions.keys_and_grants.PAGE_SIZE", 2)
    arns = [f"arn:aws:iam::{ONE}:role/{name}" for name in "abc"]
    with rowq.connect(server.endpoint) as client:
        access = rowq.Access(client)
        ids = sorted(access.create_key(name, send="jobs").id for name in "abc")
        access.revoke_key(access.create_key("brief", admin="*").id)
        assert [key.id for key in access.list_keys()] == ids

        for arn in arns:
            access.grant(arn, send="jobs")
        both = access.grant(arns[0], send="mail", consume=["a*", "b"])
        assert both.rights == (("jobs", "mail"), ("a*", "b"), (), (), (), ())
        assert [grant.arn for grant in access.list_grants()] == arns
        assert access.revoke(arns[0], consume="b").rights.consume == ("a*",)
        access.revoke(arns[0])
        access.revoke(arns[1], send="jobs")
        assert [grant.arn for grant in access.list_grants()] == arns[2:]
