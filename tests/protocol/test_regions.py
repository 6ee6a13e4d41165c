"""A local server has one set of queues, whose ARNs name the region that each caller signed for."""

import json

import boto3
import pytest

import rowq
from rowq.access import LoopbackAuthenticator
from rowq.protocol import Service
from tests.behaviour.clients import Queue, redrive_policy, refused
from tests.protocol.test_access import signed


def arn(region, name):
    return f"arn:aws:sqs:{region}:000000000000:{name}"


@pytest.fixture
def create(rowq_server):
    session = boto3.Session("test", "test")

    def create(region, name, **attributes):
        sqs = session.client("sqs", region, endpoint_url=rowq_server.endpoint)
        return Queue(sqs, sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"])

    return create


def test_every_arn_names_the_callers_region(create, rowq_server):
    policy = redrive_policy(create("us-east-1", "dead"))
    source = create("us-east-1", "jobs", RedrivePolicy=policy)
    source.send()
    source.fail_all()

    dead, here = create("eu-west-1", "dead"), arn("eu-west-1", "jobs")
    assert dead.arn == arn("eu-west-1", "dead")
    seen = create("eu-west-1", "jobs").attributes("RedrivePolicy")["RedrivePolicy"]
    assert json.loads(seen)["deadLetterTargetArn"] == dead.arn
    letter = dead.receive_one(AttributeNames=["All"], VisibilityTimeout=0)
    assert letter["Attributes"]["DeadLetterQueueSourceArn"] == here
    with rowq.connect(rowq_server.endpoint, region="eu-west-1") as client:
        [peeked] = client.queue("dead").peek()
    assert peeked.system_attributes["DeadLetterQueueSourceArn"] == here
    dead.sqs.start_message_move_task(SourceArn=dead.arn, DestinationArn=here)
    [task] = dead.sqs.list_message_move_tasks(SourceArn=dead.arn)["Results"]
    assert (task["SourceArn"], task["DestinationArn"]) == (dead.arn, here)
    assert len(source.receive()) == 1


def test_a_queue_is_created_again_from_another_region_unless_its_policy_differs(create):
    create("us-east-1", "jobs", RedrivePolicy=redrive_policy(create("us-east-1", "dead")))
    dead = create("eu-west-1", "dead")
    create("eu-west-1", "jobs", RedrivePolicy=redrive_policy(dead))
    with refused("QueueAlreadyExists"):
        create("eu-west-1", "jobs", RedrivePolicy=redrive_policy(dead, receives=2))


@pytest.mark.parametrize(
    ("signed_for", "fixed_region"), [("ap-south-1", True), ("", False), ("No_Region", False)]
)
async def test_a_sidecar_or_an_unusable_region_gives_the_servers_own(
    wire, signed_for, fixed_region
):
    place = {"account": 12 * "0", "region": "eu-west-1", "fixed_region": fixed_region}
    service = Service(wire.engine, LoopbackAuthenticator(), **place)
    request = signed(
        "http://localhost/",
        scope=("sqs", signed_for),
        headers={"X-Amz-Target": "AmazonSQS.GetQueueAttributes"},
        data=b'{"QueueUrl": "jobs", "AttributeNames": ["QueueArn"]}',
    )
    response = await service.handle(request)
    assert json.loads(response.body) == {"Attributes": {"QueueArn": arn("eu-west-1", "jobs")}}
