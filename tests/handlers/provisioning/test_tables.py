"""Deployments that would switch a service's storage, and those that fail after creating it."""

import pytest

from rowq.store.resources import Resources, create_resources
from tests.handlers.events import ACCOUNT

STACK_ID = f"arn:aws:cloudformation:us-east-1:{ACCOUNT}:stack/shop/1"


def storage(resources, **more):
    return {**resources.tables, "bucket": resources.bucket, "owns_tables": False, **more}


@pytest.fixture
def protection(session):
    dynamodb = session.client("dynamodb")
    return lambda resources: {
        dynamodb.describe_table(TableName=name)["Table"]["DeletionProtectionEnabled"]
        for name in resources.tables.values()
    }


@pytest.fixture
def new(session):
    """The protected tables that a deployment has just created."""
    resources = Resources.named("new")
    create_resources(resources, session)
    for name in resources.tables.values():
        session.client("dynamodb").update_table(TableName=name, DeletionProtectionEnabled=True)
    return resources


@pytest.mark.parametrize("made_by", ["this release", "0.1.0"])
def test_leaving_out_the_existing_storage_is_refused(site, resources, new, protection, made_by):
    tables = site.create("Tables", resources.tables if made_by == "0.1.0" else storage(resources))
    streams = tables.answer["Data"]
    tables.update(storage(new, owns_tables=True))
    assert "replace_storage=handlers-queues" in tables.failure
    tables.roll_back()
    assert (tables.failure, tables.answer["Data"]) == (None, streams)
    # So the rollback can delete the new tables.
    assert (protection(resources), protection(new)) == ({True}, {False})


def test_a_switch_needs_the_name_of_what_it_leaves_each_time(site, resources, new, protection):
    tables = site.create("Tables", storage(resources))
    asked = {"replace_storage": "handlers-queues"}
    tables.update(storage(new, **asked))
    assert not tables.failure
    tables.update(storage(new, **asked, bucket="misspelt"))
    assert f"from {new.bucket} to misspelt" in tables.failure
    tables.roll_back()
    assert (tables.failure, protection(resources), protection(new)) == (None, {True}, {True})


@pytest.mark.parametrize(
    ("stack_id", "table", "status"),
    [(STACK_ID, "old", "FAILED"), (STACK_ID, "new-queues", "SUCCESS"), ("other", "old", "SUCCESS")],
)
def test_a_renamed_or_upgraded_service_is_compared_with_its_exports(
    site, new, protection, stack_id, table, status
):
    name = "rowq:shop:QueuesTable"
    site.exports.append({"ExportingStackId": stack_id, "Name": name, "Value": table})
    answer = site.request(
        "Tables", "New", "Create", storage(new, owns_tables=True), StackId=STACK_ID
    )
    assert answer["Status"] == status
    assert status == "FAILED" or protection(new) == {True}


@pytest.mark.parametrize(
    ("status", "owns_tables", "is_protected"),
    [
        ("ROLLBACK_IN_PROGRESS", True, False),
        ("ROLLBACK_IN_PROGRESS", False, True),
        ("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", True, True),
        ("DELETE_IN_PROGRESS", True, True),
    ],
)
def test_only_a_failed_first_deployment_lifts_the_protection_of_its_own_tables(
    site, new, protection, status, owns_tables, is_protected
):
    tables = site.create("Tables", storage(new, owns_tables=owns_tables))
    site.stack["StackStatus"] = status
    tables.delete()
    assert protection(new) == {is_protected}


def test_new_tables_are_protected_once_a_refused_switch_is_asked_for(
    site, resources, new, protection
):
    tables = site.create("Tables", storage(resources))
    wanted = storage(new, owns_tables=True, is_protected=True)
    tables.update(wanted)
    tables.update(wanted | {"replace_storage": "handlers-queues"})
    assert (tables.failure, protection(new)) == (None, {True})
