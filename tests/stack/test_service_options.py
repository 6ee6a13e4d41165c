"""The options of `Service` that concern its storage and its capacity."""

import json

import pytest
from aws_cdk import App, RemovalPolicy, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk.assertions import Annotations, Match, Template

from rowq_cdk import ExistingStorage, Service
from tests.stack.templates import properties, short

EXISTING = ExistingStorage(
    **{f"{kind}_table": kind for kind in ("queues", "visibility", "messages", "dedup")},
    bucket="bodies",
    key_root_secret_arn="arn:aws:secretsmanager:us-east-1:123456789012:secret:root-AbCdEf",
)
WARM = dynamodb.WarmThroughput(write_units_per_second=20_000)


@pytest.fixture(scope="module")
def throwaway():
    stack = Stack(App(context={"replace_storage": "old-table"}), "throwaway")
    options = {"removal_policy": RemovalPolicy.DESTROY, "warm_throughput": WARM}
    Service(stack, "Service", max_concurrency=20, **options)
    return stack


@pytest.fixture(scope="module")
def made(throwaway):
    return Template.from_stack(throwaway)


def test_a_throwaway_service_leaves_nothing(made):
    resources = made.to_json()["Resources"].values()
    assert {each.get("DeletionPolicy", "Delete") for each in resources} == {"Delete"}
    tables = properties(made.find_resources("AWS::DynamoDB::Table"))
    assert [table["DeletionProtectionEnabled"] for table in tables] == 4 * [False]
    made.resource_count_is("Custom::S3AutoDeleteObjects", 2)


def test_the_tables_that_hold_messages_can_be_warmed(made):
    tables = properties(made.find_resources("AWS::DynamoDB::Table"))
    warm = [table.get("WarmThroughput") for table in tables]
    assert warm == [None, *3 * [{"WriteUnitsPerSecond": 20_000}]]


@pytest.mark.parametrize(
    "options", [{"removal_policy": RemovalPolicy.DESTROY}, {"warm_throughput": WARM}]
)
def test_an_option_that_existing_storage_would_ignore_is_refused(options):
    with pytest.raises(ValueError, match="does not own existing storage"):
        Service(Stack(), "Service", existing=EXISTING, **options)


def test_a_cap_that_cannot_carry_the_request_rate_is_warned_of(throwaway):
    [warning] = Annotations.from_stack(throwaway).find_warning("*", Match.any_value())
    assert "at most 200 requests a second" in warning.entry.data
    assert "Raise it to 50" in warning.entry.data


def test_the_context_can_ask_for_other_storage(made):
    [check] = properties(made.find_resources("Custom::RowqTables"))
    assert json.loads(short(check["Settings"]))["replace_storage"] == "old-table"


@pytest.mark.parametrize("stack", ["rowq", "restored"])
def test_no_function_uses_the_storage_before_it_has_been_checked(resources, template, stack):
    [(name, check)] = resources("Custom::RowqTables", stack).items()
    assert name == "ServiceExistingTablesABB9E4ED"  # As in release 0.1.0.
    assert [
        function["Properties"]["Handler"]
        for function in resources("AWS::Lambda::Function", stack).values()
        if name not in function["DependsOn"]
    ] == ["rowq.handlers.provision.handler"]

    settings, outputs = (
        json.loads(short(check["Properties"]["Settings"])),
        template(stack)["Outputs"],
    )
    assert settings["owns_tables"] == (stack == "rowq")
    for part, output in [
        ("dedup", "DedupTable"),
        ("bucket", "Bucket"),
        ("key_root", "KeyRootSecret"),
    ]:
        assert settings[part] == short(outputs[output]["Value"])
