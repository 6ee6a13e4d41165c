"""Plain boto3, through API Gateway and Lambda to DynamoDB and S3."""

import random
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from tests.rig import docs

MIB = 1024 * 1024


def receive(sqs, queue_url, **options):
    return sqs.receive_message(QueueUrl=queue_url, **options).get("Messages", [])


def test_the_example_in_the_docs_runs(deployment, capsys):
    docs.run(docs.snippets("guides/deploy.md")[0])
    assert capsys.readouterr().out == "hello\n"


def test_a_queue_url_names_the_endpoint(deployment, queue_url):
    assert queue_url.startswith(f"{deployment.endpoint}/")


def test_a_message_is_sent_received_extended_and_deleted(sqs, queue_url):
    attributes = {"raw": {"DataType": "Binary", "BinaryValue": b"\x00\xff"}}
    sent = sqs.send_message(QueueUrl=queue_url, MessageBody="héllo ☃", MessageAttributes=attributes)

    [message] = receive(sqs, queue_url, VisibilityTimeout=3, MessageAttributeNames=["All"])
    assert message["MessageId"] == sent["MessageId"]
    assert (message["Body"], message["MessageAttributes"]) == ("héllo ☃", attributes)

    lease = {"QueueUrl": queue_url, "ReceiptHandle": message["ReceiptHandle"]}
    sqs.change_message_visibility(**lease, VisibilityTimeout=600)
    assert receive(sqs, queue_url, WaitTimeSeconds=5) == []

    sqs.change_message_visibility(**lease, VisibilityTimeout=0)
    [again] = receive(sqs, queue_url, WaitTimeSeconds=5, VisibilityTimeout=0)
    sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=again["ReceiptHandle"])
    assert receive(sqs, queue_url, WaitTimeSeconds=2) == []


def test_a_long_poll_gets_what_is_sent_while_it_waits(sqs, queue_url):
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(receive, sqs, queue_url, WaitTimeSeconds=20)
        with pytest.raises(TimeoutError):
            poll.result(timeout=3)
        sqs.send_message(QueueUrl=queue_url, MessageBody="late")
        assert [message["Body"] for message in poll.result()] == ["late"]


def test_the_longest_poll_ends_empty_within_the_gateways_limit(sqs, queue_url):
    assert receive(sqs, queue_url, WaitTimeSeconds=20) == []


def test_a_batch_of_bodies_too_big_for_their_row_comes_back(sqs, queue_url):
    bodies = [str(n) * 500 for n in range(10)]
    entries = [{"Id": str(n), "MessageBody": body} for n, body in enumerate(bodies)]
    assert len(sqs.send_message_batch(QueueUrl=queue_url, Entries=entries)["Successful"]) == 10

    messages = receive(sqs, queue_url, MaxNumberOfMessages=10, VisibilityTimeout=0)
    assert sorted(message["Body"] for message in messages) == bodies

    handles = [{"Id": str(n), "ReceiptHandle": m["ReceiptHandle"]} for n, m in enumerate(messages)]
    assert len(sqs.delete_message_batch(QueueUrl=queue_url, Entries=handles)["Successful"]) == 10
    assert receive(sqs, queue_url, WaitTimeSeconds=2) == []


def test_a_message_of_one_mebibyte_goes_through_s3(deployment, sqs, queue_name, queue_url):
    body = random.Random(1).randbytes(MIB // 2).hex()
    sqs.send_message(QueueUrl=queue_url, MessageBody=body)
    stored = boto3.client("s3").list_objects_v2(
        Bucket=deployment.outputs["Bucket"], Prefix=f"15d/{queue_name}/"
    )
    assert stored["KeyCount"] == 1

    [message] = receive(sqs, queue_url, VisibilityTimeout=0)
    assert message["Body"] == body
    sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=message["ReceiptHandle"])
    assert receive(sqs, queue_url, WaitTimeSeconds=2) == []


def test_a_purged_queue_is_empty_and_a_deleted_one_is_gone(sqs, queue_name, queue_url):
    sqs.send_message(QueueUrl=queue_url, MessageBody="old")
    sqs.purge_queue(QueueUrl=queue_url)
    assert receive(sqs, queue_url) == []
    assert sqs.list_queues(QueueNamePrefix=queue_name)["QueueUrls"] == [queue_url]

    sqs.delete_queue(QueueUrl=queue_url)
    with pytest.raises(sqs.exceptions.QueueDoesNotExist):
        sqs.get_queue_url(QueueName=queue_name)
