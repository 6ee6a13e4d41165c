"""Deployments that fail, and what their rollbacks leave."""

import json

import aws_cdk
import boto3
import pytest
from aws_cdk import Duration

from rowq.store.resources import Resources, create_resources
from rowq_cdk import DeadLetterQueue, Queue, Service
from tests.rehearsal.deployment import Deployment, Stack


def status(stack):
    return boto3.client("cloudformation").describe_stacks(StackName=stack.name)["Stacks"][0][
        "StackStatus"
    ]


def orphan(stack, service):
    """A dead-letter queue that does not exist, which only the deployment can find out."""
    missing = Queue.from_queue_name(stack, "Missing", service=service, queue_name="missing")
    return DeadLetterQueue(queue=missing, max_receive_count=1)


@pytest.mark.parametrize("failing", ["Jobs", "Other"])
def test_a_rollback_keeps_what_was_set_by_hand(application, sqs, queue_name, failing):
    def updated(stack, service):
        dead = orphan(stack, service)
        jobs = Queue(
            stack,
            "Jobs",
            service=service,
            queue_name=queue_name,
            retention_period=Duration.days(14),
            visibility_timeout=Duration.minutes(5),
            dead_letter_queue=dead if failing == "Jobs" else None,
        )
        if failing == "Other":
            Queue(stack, "Other", service=service, dead_letter_queue=dead).node.add_dependency(jobs)

    application.declare(
        lambda stack, service: Queue(stack, "Jobs", service=service, queue_name=queue_name)
    )
    url = sqs.get_queue_url(QueueName=queue_name)["QueueUrl"]
    by_hand = {"MessageRetentionPeriod": "1209600", "VisibilityTimeout": "7"}
    sqs.set_queue_attributes(QueueUrl=url, Attributes=by_hand)

    with pytest.raises(AssertionError, match="Dead letter target does not exist"):
        application.declare(updated)
    assert status(application) == "UPDATE_ROLLBACK_COMPLETE"
    found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=list(by_hand))
    assert found["Attributes"] == by_hand


def test_a_failed_first_deployment_leaves_no_table_or_bucket(deployment, tmp_path):
    def storage():
        buckets = boto3.client("s3").list_buckets()["Buckets"]
        tables = boto3.client("dynamodb").list_tables()["TableNames"]
        return {*tables, *(bucket["Name"] for bucket in buckets)}

    app = aws_cdk.App(outdir=str(tmp_path / "cdk.out"), context={"rowq:alarms": False})
    stack = aws_cdk.Stack(app, "failing")
    service = Service(stack, "Service")
    Queue(stack, "Jobs", service=service, dead_letter_queue=orphan(stack, service))
    app.synth()

    failing, before = Stack("failing", tmp_path), storage()
    with pytest.raises(AssertionError, match="Dead letter target does not exist"):
        failing.deploy("--app", tmp_path / "cdk.out")
    assert (status(failing), storage()) == ("ROLLBACK_COMPLETE", before)


def test_a_deployment_that_leaves_out_the_existing_storage_is_refused(deployment, tmp_path):
    # The emulator names a table after its stack, so a stack's earlier tables would not do here.
    resources, dynamodb = Resources.named("left"), boto3.client("dynamodb")
    create_resources(resources, boto3.Session())
    root = boto3.client("secretsmanager").create_secret(Name="left", SecretString=64 * "r")
    outputs = {f"{kind.title()}Table": name for kind, name in resources.tables.items()}
    outputs |= {"Bucket": resources.bucket, "KeyRootSecret": root["ARN"]}
    existing, heir = tmp_path / "existing.json", Deployment("heir", tmp_path)
    existing.write_text(json.dumps({heir.name: outputs}))
    heir.deploy("--context", f"existing={existing}")
    sqs, tables = heir.sqs(heir.admin_key()), dynamodb.list_tables()["TableNames"]
    url = sqs.create_queue(QueueName="jobs")["QueueUrl"]
    sqs.send_message(QueueUrl=url, MessageBody="kept")

    with pytest.raises(AssertionError, match="replace_storage=left-queues"):
        heir.deploy()
    assert (status(heir), dynamodb.list_tables()["TableNames"]) == (
        "UPDATE_ROLLBACK_COMPLETE",
        tables,
    )
    assert [each["Body"] for each in sqs.receive_message(QueueUrl=url)["Messages"]] == ["kept"]
    heir.destroy()
