import boto3
import pytest

from rowq.engine.timeline.counts import EXACT_ROWS
from tests.rehearsal.deployment import eventually
from tests.rig.counters import counted


@pytest.fixture
def counters(deployment, queue_name):
    dynamodb = boto3.client("dynamodb")
    return lambda: counted(dynamodb, deployment.outputs["QueuesTable"], queue_name)


def test_the_stream_function_keeps_the_counters(deployment, sqs, queue_url, counters):
    for _ in range(3):
        sqs.send_message(QueueUrl=queue_url, MessageBody="counted")
    eventually(counters, 3)

    [message] = sqs.receive_message(QueueUrl=queue_url)["Messages"]
    sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=message["ReceiptHandle"])
    eventually(counters, 2)

    log = deployment.log("Counting")
    assert "Counted" in log
    assert "Error" not in log


def test_the_heads_of_fifo_groups_reach_the_counters(deployment, sqs, queue_name):
    name, dynamodb = f"{queue_name}.fifo", boto3.client("dynamodb")
    attributes = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    url = sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
    for body in "abc":
        sqs.send_message(QueueUrl=url, MessageBody=body, MessageGroupId="one")
    eventually(lambda: counted(dynamodb, deployment.outputs["QueuesTable"], name, "notes"), 3)


def test_a_queue_too_long_to_read_is_counted_from_the_counters(sqs, queue_url, counters):
    # Messages share a row only if they fall due together.
    entries = [{"Id": str(n), "MessageBody": "x", "DelaySeconds": 600 + n} for n in range(10)]
    messages = EXACT_ROWS + 100
    for _ in range(messages // len(entries)):
        sqs.send_message_batch(QueueUrl=queue_url, Entries=entries)
    eventually(counters, messages)

    name = "ApproximateNumberOfMessagesDelayed"
    counts = sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=[name])["Attributes"]
    assert counts == {name: str(messages)}
