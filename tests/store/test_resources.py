"""Finding and creating the tables and the bucket."""

import json
import uuid

import pytest

from rowq.store import StoreError, Table
from rowq.store.resources import Resources, create_resources

RESOURCES = Resources.named("test")
NAMES = {
    "Queues": "test-queues",
    "Visibility": "test-visibility",
    "Messages": "test-messages",
    "Dedup": "test-dedup",
}


def test_creating_again_keeps_the_data_and_the_owners_rules(moto_session):
    dynamodb, s3 = moto_session.client("dynamodb"), moto_session.client("s3")
    create_resources(RESOURCES, moto_session)
    item = {"p": {"S": "jobs"}, "s": {"S": "a"}}
    dynamodb.put_item(TableName="test-queues", Item=item)
    own = {"ID": "own", "Status": "Enabled", "Filter": {"Prefix": "x/"}, "Expiration": {"Days": 1}}
    s3.put_bucket_lifecycle_configuration(
        Bucket=RESOURCES.bucket, LifecycleConfiguration={"Rules": [own]}
    )

    create_resources(RESOURCES, moto_session)

    assert dynamodb.scan(TableName="test-queues")["Items"] == [item]
    for name in NAMES.values():
        ttl = dynamodb.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
        assert ttl == {"TimeToLiveStatus": "ENABLED", "AttributeName": "x"}
    rules = s3.get_bucket_lifecycle_configuration(Bucket=RESOURCES.bucket)["Rules"]
    days = {rule["Filter"].get("Prefix"): rule["Expiration"]["Days"] for rule in rules}
    assert days.pop(None)  # Payloads' rules go by a tag as well.
    assert days == {"x/": 1, "15d/": 15, "45d/": 45, "135d/": 135, "380d/": 380, "750d/": 750}


def test_another_programs_table_is_refused_and_gets_no_ttl(moto_session):
    dynamodb = moto_session.client("dynamodb")
    dynamodb.create_table(
        TableName="test-messages",
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
    )
    with pytest.raises(StoreError, match="test-messages exists, and its keys are not rowq's"):
        create_resources(RESOURCES, moto_session)
    ttl = dynamodb.describe_time_to_live(TableName="test-messages")["TimeToLiveDescription"]
    assert ttl["TimeToLiveStatus"] == "DISABLED"


def test_the_environment_must_name_them_all(monkeypatch):
    for table in Table:
        monkeypatch.setenv(f"ROWQ_{table.name}_TABLE", f"test-{table}")
    with pytest.raises(StoreError, match="ROWQ_BUCKET"):
        Resources.from_environment()
    monkeypatch.setenv("ROWQ_BUCKET", "test-bodies")
    assert Resources.from_environment() == RESOURCES


def deploy(session, outputs):
    name = f"stack-{uuid.uuid4().hex}"
    template = {
        "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}},
        "Outputs": {key: {"Value": value} for key, value in outputs.items()},
    }
    cloudformation = session.client("cloudformation")
    cloudformation.create_stack(StackName=name, TemplateBody=json.dumps(template))
    waiter = cloudformation.get_waiter("stack_create_complete")
    waiter.wait(StackName=name, WaiterConfig={"Delay": 0.05, "MaxAttempts": 600})
    return name


def test_a_stacks_outputs_name_them(ministack_session):
    outputs = {f"{table}Table": name for table, name in NAMES.items()} | {"Bucket": "test-bodies"}
    assert Resources.from_stack(deploy(ministack_session, outputs), ministack_session) == RESOURCES


def test_a_stack_that_is_missing_or_not_rowqs_is_refused(ministack_session):
    with pytest.raises(StoreError, match=r"stack absent.*does not exist"):
        Resources.from_stack("absent", ministack_session)
    with pytest.raises(StoreError, match="no output 'QueuesTable'"):
        Resources.from_stack(deploy(ministack_session, {"Url": "x"}), ministack_session)
