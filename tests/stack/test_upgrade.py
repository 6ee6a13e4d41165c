"""Today's default template against the storage and outputs that release 0.1.0 synthesised."""

import json
from pathlib import Path

import pytest

RELEASED = json.loads(Path(__file__).with_name("release-0.1.0.json").read_text())
# CloudFormation changes these without replacing the resource.
IN_PLACE = {"LifecycleConfiguration", "StreamSpecification"}


def lasting(resource):
    properties = resource["Properties"]
    return resource["Type"], {name: properties[name] for name in properties.keys() - IN_PLACE}


@pytest.mark.parametrize("name", RELEASED["Resources"])
def test_an_upgrade_replaces_no_table_bucket_or_secret(template, name):
    old, new = RELEASED["Resources"][name], template("rowq")["Resources"][name]
    assert lasting(new) == lasting(old)
    # Another view would replace the stream, and lose the records that have not been read.
    if stream := old["Properties"].get("StreamSpecification"):
        assert new["Properties"]["StreamSpecification"] == stream


def test_every_resource_keeps_its_logical_id(template):
    """CloudFormation replaces a resource whose id changes. Add each new resource to the list."""
    listed = Path(__file__).with_name("logical-ids.txt").read_text().splitlines()
    resources = template("rowq")["Resources"]
    assert {f"{name} {each['Type']}" for name, each in resources.items()} == set(listed)


def test_an_upgrade_changes_nothing_that_another_stack_may_import(template):
    outputs = template("rowq")["Outputs"]
    assert {name: outputs[name] for name in RELEASED["Outputs"]} == RELEASED["Outputs"]
