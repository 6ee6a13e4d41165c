"""The actions that cover many queues show each caller only its own."""

import json

from rowq.access.cache import CACHE_MS
from tests.access.site import queue_arn


def deny(action):
    statement = {"Effect": "Deny", "Principal": "*", "Action": f"sqs:{action}"}
    return {"Policy": json.dumps({"Statement": statement})}


def described(site, key, **members):
    queues = site.must("DescribeQueues", by=key, **members)["Queues"]
    return {each["QueueName"]: each for each in queues}


def test_only_the_callers_queues_are_described_even_by_name(site):
    key = site.key(Send=["orders"])
    assert described(site, key).keys() == {"orders"}
    assert described(site, key, QueueNames=["emails", "orders", "missing"]).keys() == {"orders"}


def test_a_queue_whose_policy_denies_the_count_has_an_error_instead(site, clock):
    site.must("SetQueueAttributes", QueueUrl="orders", Attributes=deny("GetQueueAttributes"))
    clock.advance(CACHE_MS)
    found = described(site, site.key(Admin=["ord*"]))
    assert found["orders"].keys() == {"QueueName", "Error"}
    assert found["orders-dlq"]["ApproximateNumberOfMessages"] == 0


def test_only_an_admin_is_told_of_a_webhook(site):
    site.must("PutWebhook", QueueUrl="orders", Url="https://hooks.example.com/orders")
    assert "Webhook" not in described(site, site.key(Consume=["orders"]))["orders"]
    found = described(site, site.key(Admin=["ord*"]))
    assert found["orders"]["Webhook"]["Origin"] == "https://hooks.example.com"
    assert "Webhook" not in found["orders-dlq"]


def test_only_an_admin_of_its_queue_is_told_of_a_task(site):
    policy = json.dumps({"deadLetterTargetArn": queue_arn("orders-dlq"), "maxReceiveCount": 1})
    site.must("SetQueueAttributes", QueueUrl="orders", Attributes={"RedrivePolicy": policy})
    site.must("StartMessageMoveTask", SourceArn=queue_arn("orders-dlq"))

    def listed(**scope):
        return len(site.must("ListRecentTasks", by=site.key(**scope))["Tasks"])

    assert listed(Admin=["orders-dlq"]) == 1
    assert listed(Consume=["orders-dlq"]) == listed(Admin=["orders"]) == 0


def test_a_callers_rights_follow_its_scope_and_the_policy(site, clock):
    key = site.key(Consume=["orders"])

    def allowed(name):
        return site.must("GetCallerRights", by=key, QueueName=name).get("AllowedActions", [])

    assert site.must("GetCallerRights", by=key) == {"Scope": {"Consume": ["orders"]}}
    assert "PeekMessages" in allowed("orders")
    assert "SendMessage" not in allowed("orders")
    assert allowed("emails") == allowed("missing") == []
    site.must("SetQueueAttributes", QueueUrl="orders", Attributes=deny("ReceiveMessage"))
    clock.advance(CACHE_MS)
    assert "PeekMessages" not in allowed("orders")
