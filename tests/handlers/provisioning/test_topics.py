import pytest

from rowq.engine import delivery_attributes
from tests.handlers.cloudformation import queue


def topic(*, retain=False, tags=None, **attributes):
    given = {"attributes": attributes, "tags": tags or {}, "retain": retain}
    return {"name": "events", "arn": "arn:aws:sns:::events", **given}


def subscription(policy=None, *, on_body=False):
    attributes = delivery_attributes(policy, filter_on_body=on_body, raw=True)
    return {"topic": "events", "queue": "jobs", "attributes": attributes}


@pytest.fixture
def stored(site):
    site.create("Queue", queue())
    return lambda: site.run(site.engine.topics.find("events"))


@pytest.mark.parametrize("retain", [False, True])
def test_a_topic_follows_its_resource(site, stored, retain):
    resource = site.create("Topic", topic(DisplayName="Events", tags={"a": "1"}), "Events")
    site.run(site.engine.topics.edit_tags("events", add={"outside": "1"}))
    resource.update(topic(MaximumMessageSize="2048", retain=retain))
    assert (stored().attributes, stored().tags) == (
        {"MaximumMessageSize": "2048"},
        {"outside": "1"},
    )
    resource.delete()
    assert (stored() is not None) == retain


def test_a_subscription_changes_its_policy_and_scope_at_once(site, stored):
    site.create("Topic", topic(), "Events")
    resource = site.create("Subscription", subscription({"a": [1]}), "Jobs")
    [first] = stored().subscriptions
    resource.update(subscription({"a": {"b": [1]}}, on_body=True))
    [second] = stored().subscriptions
    assert (second.id, second.filter.scope) == (first.id, "MessageBody")
    resource.roll_back()
    assert stored().subscriptions == (first,)
    resource.delete()
    assert stored().subscriptions == ()


def test_a_rollback_leaves_what_the_deployment_had_adopted(site, stored):
    site.run(site.engine.topics.create("events", {}, {}, arn="arn"))
    before = site.run(site.engine.topics.subscribe("events", "jobs", {}))
    resources = [
        site.create("Topic", topic(), "Events"),
        site.create("Subscription", subscription({"a": [1]}), "Jobs"),
    ]
    site.stack["StackStatus"] = "ROLLBACK_IN_PROGRESS"
    for each in reversed(resources):
        each.delete()
    assert stored().subscriptions == (before,)
