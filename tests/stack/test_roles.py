"""What each function's role can reach, judged by the synthesised policies."""

import pytest

from tests.stack.iam import allows
from tests.stack.templates import statements_of

TABLES = ["Queues", "Visibility", "Messages", "Dedup"]
READS = {"GetItem", "Query"}
WRITES = {"PutItem", "UpdateItem", "DeleteItem"}
IN_BACKGROUND = ["Counting", "PumpingDoorbell", "PumpingPump", "RedriveHandler", "Tick"]
ROLES = ["Api", "Provisioning", *IN_BACKGROUND]


@pytest.fixture
def reach(resources):
    def reach(role, partition, table="Queues"):
        statements = statements_of(resources, role)
        assert statements
        return {
            verb
            for verb in READS | WRITES
            if allows(statements, f"dynamodb:{verb}", f"{table}.Arn", [partition])
        }

    return reach


@pytest.mark.parametrize("partition", ["#keys", "#grants"])
def test_only_the_api_and_the_provisioner_reach_keys_and_grants(reach, partition):
    assert [role for role in ROLES if reach(role, partition)] == ["Api", "Provisioning"]
    assert reach("Api", partition) == reach("Provisioning", partition) == READS | WRITES


@pytest.mark.parametrize("partition", ["#consumers", "#declared#Queue#jobs", "#delivered"])
def test_only_the_provisioner_writes_what_templates_declare(reach, partition):
    assert [role for role in ROLES if reach(role, partition) & WRITES] == ["Provisioning"]


@pytest.mark.parametrize("queue", ["jobs", "keys", "grants"])
def test_the_tick_can_clean_up_and_erase_any_queue(reach, resources, queue):
    for table in TABLES:
        assert reach("Tick", f"{queue}#1#0", table) == READS | WRITES
    assert reach("Tick", "#jobs#cleanup") == reach("Tick", "#jobs#erasure") == READS | WRITES
    statements = statements_of(resources, "Tick")
    assert allows(statements, "s3:ListBucket", "Bodies.Arn")
    scanned = [each for each in TABLES if allows(statements, "dynamodb:Scan", f"{each}.Arn")]
    assert scanned == ["Visibility", "Messages", "Dedup"]
    assert allows(statements, "s3:DeleteObject", f"Bodies.Arn/payloads/{queue}/a")
    for folder in ("15d", "380d"):
        for verb in ("Get", "Put", "Delete"):
            assert allows(statements, f"s3:{verb}Object", f"Bodies.Arn/{folder}/{queue}/a")


@pytest.mark.parametrize("folder", ["15d", "payloads"])
def test_only_the_tick_deletes_objects(resources, folder):
    assert [
        role
        for role in ROLES
        if allows(statements_of(resources, role), "s3:DeleteObject", f"Bodies.Arn/{folder}/jobs/a")
    ] == ["Tick"]


def test_the_doorbell_writes_only_the_shares_of_pumps(reach):
    assert reach("PumpingDoorbell", "#pumps#jobs") == READS | {"UpdateItem"}
    assert reach("PumpingDoorbell", "jobs#") == reach("PumpingDoorbell", "#jobs#cleanup") == READS


@pytest.mark.parametrize("role", [role for role in ROLES if role != "PumpingDoorbell"])
def test_every_other_function_can_ask_for_a_clean_up(reach, role):
    assert reach(role, "#jobs#cleanup") >= {"PutItem", "UpdateItem"}


@pytest.mark.parametrize("role", ["Api", "Provisioning"])
def test_one_statement_covers_the_transaction_that_deletes_a_queue(resources, role):
    keys = ["jobs#", "#queues", "dead#sources", "#jobs#ended"]
    for action in ("dynamodb:PutItem", "dynamodb:DeleteItem"):
        assert allows(statements_of(resources, role), action, "Queues.Arn", keys)
