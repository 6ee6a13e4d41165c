"""CloudFormation's requests, and what they leave in the tables."""

import json

import pytest
from botocore.awsrequest import AWSResponse

from rowq.access.principals import Principal
from rowq.access.scopes import Scope
from rowq.engine import Outgoing
from rowq.engine.model.attribute_table import SETTINGS
from rowq.store import Put
from rowq.store.items import Key, Table
from tests.handlers.cloudformation import queue
from tests.handlers.events import ACCOUNT

ROLE = f"arn:aws:iam::{ACCOUNT}:role/worker"
JOBS = f"arn:aws:sqs:us-east-1:{ACCOUNT}:jobs"


def test_an_update_touches_only_what_the_template_sets_or_has_dropped(site):
    jobs = site.create("Queue", queue(DelaySeconds=5, Paused=True, tags={"a": "1", "b": "2"}))
    site.run(site.engine.set_attributes("jobs", {"MessageRetentionPeriod": "600"}))
    site.run(site.engine.tag("jobs", {"by hand": "3"}))

    jobs.update(queue(VisibilityTimeout=90, tags={"a": "4"}))
    assert site.queue().tags == {"a": "4", "by hand": "3"}
    site.run(site.engine.create_queue("new", {}, {}))
    changed = {"MessageRetentionPeriod": "600", "VisibilityTimeout": "90"}
    assert site.queue().attributes == site.queue("new").attributes | changed


def test_any_attribute_can_be_dropped(site):
    jobs = site.create("Queue", queue("jobs.fifo", FifoQueue=True))
    # Release 0.1.0 did not record what it had applied, so the old settings are believed.
    record = Key(Table.QUEUES, "#declared#Queue#jobs.fifo", "shop/Thing")
    site.run(site.engine.store.write(Put(record, {"since_ms": 1})))
    new = site.queue("jobs.fifo").attributes
    everything = {"Settings": json.dumps(queue("jobs.fifo", **dict.fromkeys(SETTINGS)))}
    answer = site.request(
        *("Queue", "Thing", "Update", queue("jobs.fifo", FifoQueue=True)),
        PhysicalResourceId=jobs.answer["PhysicalResourceId"],
        OldResourceProperties=everything,
    )
    assert (answer["Status"], site.queue("jobs.fifo").attributes) == ("SUCCESS", new)


def test_a_removed_queue_keeps_its_messages_and_is_adopted(site):
    jobs = site.create("Queue", queue(VisibilityTimeout=90))
    site.run(site.engine.send("jobs", [Outgoing("waiting")], sender_id="test"))
    jobs.delete()

    assert not site.create("Queue", queue(VisibilityTimeout=10), "Again").failure
    assert site.queue().visibility_s == 10
    assert site.run(site.engine.counts("jobs")).visible == 1


def test_a_queue_is_destroyed_only_with_the_last_resource_that_declares_it(site):
    old, new = (site.create("Queue", queue(retain=False), name) for name in ("Old", "New"))
    old.delete()
    old.delete()
    assert site.queues() == ["jobs"]
    new.delete()
    assert site.queues() == []


def test_a_new_name_makes_a_new_queue_under_a_new_id(site):
    jobs = site.create("Queue", queue(DelaySeconds=5))
    jobs.update(queue("tasks"))
    assert (jobs.answer["PhysicalResourceId"], site.queues()) == ("tasks", ["jobs", "tasks"])
    assert site.queue().delay_s == 5


def test_creating_waits_for_a_deleted_queues_name(site):
    site.create("Queue", queue(retain=False)).delete()
    assert not site.create("Queue", queue()).failure
    assert site.queues() == ["jobs"]


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"DelaySeconds": -1}, "Invalid value for the parameter DelaySeconds"),
        ({"KmsMasterKeyId": "alias/other"}, "has no customer-managed key"),
        ({"Policy": "not a policy"}, "Policy"),
        ({"RedrivePolicy": {"deadLetterTargetArn": JOBS, "maxReceiveCount": 3}}, "its own dead"),
        ({"RedrivePolicy": 2000 * "\N{COLLISION SYMBOL}"}, "Value "),
    ],
)
def test_a_failed_adoption_says_why_and_its_rollback_destroys_nothing(site, attributes, reason):
    site.run(site.engine.create_queue("jobs", {}, {}))
    jobs = site.create("Queue", queue(retain=False, **attributes))
    assert reason in jobs.failure
    jobs.delete()
    assert site.queues() == ["jobs"]


def test_a_kind_from_a_later_release_is_refused(site):
    unknown = site.create("Stream", {})
    assert unknown.failure == "This deployment of rowq knows no Custom::RowqStream. Upgrade it."
    unknown.delete()


def test_a_grant_survives_a_rename_and_takes_only_its_own_right_when_it_goes(site):
    def held():
        return [each.scope.by_right() for each in site.run(site.registry.grants.page("", 10))]

    site.run(site.registry.grants.add(ROLE, Scope.of({"Consume": ["other"]})))
    settings = {"principal": ROLE, "right": "Send", "queue": "jobs"}
    old, new = (site.create("Grant", settings, name) for name in ("Old", "New"))
    old.delete()
    assert held() == [{"Consume": ["other"], "Send": ["jobs"]}]
    new.delete()
    assert held() == [{"Consume": ["other"]}]


def test_a_grant_is_bound_to_the_role_that_had_the_name_when_it_was_declared(site):
    site.iam.ids["worker"] = "AROAFIRST"
    site.create("Grant", {"principal": ROLE, "right": "Send", "queue": "jobs"})
    # The later role calls first, so that a grant without an id would be bound to it.
    later, first = (
        site.run(site.registry.grants.scope_of(Principal.of(ROLE), role_id)).by_right()
        for role_id in ("AROALATER", "AROAFIRST")
    )
    assert (first, later) == ({"Send": ["jobs"]}, {})


def test_a_grant_to_a_role_that_does_not_exist_is_refused(site):
    site.iam.ids["worker"] = None
    grant = site.create("Grant", {"principal": ROLE, "right": "Send", "queue": "jobs"})
    assert "no such role" in grant.failure


def key(secret, **scope):
    return {"name": "web", "secret": secret.name, "scope": scope}


def test_a_key_is_delivered_rescoped_in_place_and_revoked(site, secret, logs):
    def issued():
        return {k.id: k.scope.by_right() for k in site.run(site.registry.keys.page("", 10))}

    web = site.create("Key", key(secret, Send=["jobs"]))
    first = json.loads(secret.text)
    assert site.run(site.registry.keys.find(first["id"])).secret == first["secret"]
    assert first["secret"] not in json.dumps(web.answer) + logs.getvalue()

    web.update(key(secret, Consume=["jobs"]))
    assert (json.loads(secret.text), issued()) == (first, {first["id"]: {"Consume": ["jobs"]}})

    site.run(site.registry.keys.revoke(first["id"]))
    web.update(key(secret, Send=["*"]))
    second = json.loads(secret.text)
    assert second["id"] != first["id"]
    assert issued() == {second["id"]: {"Send": ["*"]}}

    web.delete()
    assert issued() == {}


def test_a_delivery_that_iam_refuses_at_first_is_repeated_and_leaves_one_key(
    session, secret, request
):
    refusals = [(AWSResponse("", 400, {}, None), {"Error": {"Code": "AccessDeniedException"}})]
    session.events.register_first(
        "before-call.secrets-manager.PutSecretValue",
        lambda **_: refusals.pop() if refusals else None,
    )
    site = request.getfixturevalue("site")
    assert not site.create("Key", key(secret, Send=["jobs"])).failure
    [issued] = site.run(site.registry.keys.page("", 10))
    assert (issued.id, refusals) == (json.loads(secret.text)["id"], [])


def test_restored_tables_get_back_their_stream_expiry_and_protection(site, session, resources):
    dynamodb = session.client("dynamodb")
    dedup, visibility = resources.tables[Table.DEDUP], resources.tables[Table.VISIBILITY]
    off = {"Enabled": False, "AttributeName": "x"}
    dynamodb.update_time_to_live(TableName=dedup, TimeToLiveSpecification=off)

    tables = site.create("Tables", resources.tables)
    streamed = dynamodb.describe_table(TableName=visibility)["Table"]
    assert streamed["StreamSpecification"]["StreamViewType"] == "NEW_AND_OLD_IMAGES"
    assert tables.answer["Data"] == {"StreamArn": streamed["LatestStreamArn"]}
    for name in resources.tables.values():
        expiry = dynamodb.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
        backups = dynamodb.describe_continuous_backups(TableName=name)
        recovery = backups["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]
        assert expiry["TimeToLiveStatus"] == recovery["PointInTimeRecoveryStatus"] == "ENABLED"
        assert dynamodb.describe_table(TableName=name)["Table"]["DeletionProtectionEnabled"]
    assert site.create("Tables", resources.tables).answer["Data"] == tables.answer["Data"]


def test_a_table_that_is_not_there_is_named(site, resources):
    tables = site.create("Tables", {**resources.tables, Table.DEDUP: "misspelt"})
    assert tables.failure == "The table misspelt does not exist."


def test_the_tables_of_an_earlier_release_get_the_streams_that_they_lack(site, session, resources):
    tables = site.create("Tables", resources.tables)
    tables.update({**resources.tables, "streams": {"visibility": "One", "messages": "Other"}})
    described = session.client("dynamodb").describe_table(
        TableName=resources.tables[Table.MESSAGES]
    )
    assert described["Table"]["StreamSpecification"]["StreamViewType"] == "NEW_AND_OLD_IMAGES"
    assert tables.answer["Data"]["Other"] == described["Table"]["LatestStreamArn"]
