"""The SNS clients of the guide to topics, and OpenTofu."""

import json
import os
import shutil

import pytest

from tests.clients.conftest import KEY
from tests.clients.pages import CURRENT_BIN, FILE, HERE, OPENTOFU
from tests.rig import docs, loopback

PROGRAMS = {
    "boto3": [CURRENT_BIN / "python", "publish.py"],
    "aws-cli": ["bash", "publish.sh"],
    "javascript": ["node", "publish.mjs"],
}


@pytest.fixture
def page(open_page):
    """OpenTofu's configuration, with the files of the guide to topics beside it."""
    page = open_page("opentofu", PATH=f"{CURRENT_BIN}{os.pathsep}{os.environ['PATH']}")
    for path, code in FILE.findall(docs.text("guides/topics.md#sns-clients")):
        page.write(path, code)
    return page


def received(queue):
    return [message["Body"] for message in queue.receive(10)]


@pytest.mark.parametrize("client", PROGRAMS)
def test_a_client_subscribes_a_queue_with_a_filter_and_publishes(page, sqs, queue, client):
    (page.folder / "node_modules").symlink_to(HERE / "javascript" / "node_modules")
    sqs.create_queue(QueueName="billing")
    arn = queue("billing").arn
    assert "SignatureDoesNotMatch" in page.fail(*PROGRAMS[client], QUEUE_ARN=arn, ROWQ_SECRET="no")
    page.run(*PROGRAMS[client], QUEUE_ARN=arn)
    [envelope] = map(json.loads, received(queue("billing")))
    assert envelope["Message"] == "<paid> ✓"
    assert envelope["MessageAttributes"] == {"status": {"Type": "String", "Value": "paid"}}


def test_opentofu_applies_a_filtered_subscription_and_then_plans_no_change(page, endpoint, queue):
    # The provider is installed under Terraform's registry, and OpenTofu looks under its own.
    [installed] = (OPENTOFU / "plugins").iterdir()
    mirror = page.folder / "plugins" / "registry.opentofu.org"
    shutil.copytree(installed, mirror, copy_function=os.symlink)
    values = {"endpoint": endpoint, "region": loopback.REGION, "key_id": KEY[0], "secret": KEY[1]}
    page.write("terraform.tfvars.json", json.dumps(values))
    tofu = OPENTOFU / "bin" / "tofu"

    page.run(tofu, "init", "-plugin-dir=plugins")
    page.run(tofu, "apply", "-auto-approve")
    page.run(tofu, "plan", "-detailed-exitcode")

    session = loopback.Session(endpoint)
    sns = session.client("sns", aws_access_key_id=KEY[0], aws_secret_access_key=KEY[1])
    [topic] = sns.list_topics()["Topics"]
    for status in ("placed", "paid"):
        attributes = {"status": {"DataType": "String", "StringValue": status}}
        sns.publish(**topic, Message=status, MessageAttributes=attributes)
    assert received(queue("jobs")) == ["paid"]
