"""SNS, EventBridge and S3 deliver to a rowq queue, and to an SQS queue for comparison."""

import json

import boto3
from aws_cdk import CfnOutput
from aws_cdk import aws_events as events
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as aws_queues
from aws_cdk.aws_events_targets import SqsQueue
from aws_cdk.aws_s3_notifications import SqsDestination
from aws_cdk.aws_sns_subscriptions import SqsSubscription

from rowq_cdk import EventBuffer, Queue, QueueDestination, QueueSubscription, QueueTarget
from tests.rehearsal.deployment import eventually

RED = {
    "colour": {"DataType": "String", "StringValue": "red"},
    "photo": {"DataType": "Binary", "BinaryValue": b"\0\xff"},
}


def take(client, url, count):
    """Receive and delete until exactly `count` messages have arrived."""
    taken = []

    def more():
        options = {"MessageAttributeNames": ["All"], "MessageSystemAttributeNames": ["All"]}
        response = client.receive_message(QueueUrl=url, MaxNumberOfMessages=10, **options)
        for message in response.get("Messages", []):
            client.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
            if "s3:TestEvent" not in message["Body"]:
                taken.append(message)
        return len(taken)

    eventually(more, count)
    return taken


def contents(messages):
    """Each subscription has its own URL for unsubscribing."""

    def body(text):
        if "UnsubscribeURL" not in text:
            return text
        return json.dumps(json.loads(text) | {"UnsubscribeURL": ""})

    found = [(body(each["Body"]), each.get("MessageAttributes")) for each in messages]
    return sorted(found, key=lambda pair: pair[0])


def test_each_source_delivers_what_it_delivers_to_sqs(application, sqs, queue_name):
    def build(stack, service):
        queue = Queue(stack, "Jobs", service=service, queue_name=queue_name)
        twin = aws_queues.Queue(stack, "Twin")
        plain, raw = sns.Topic(stack, "Plain"), sns.Topic(stack, "Raw")
        only_red = {"colour": sns.SubscriptionFilter.string_filter(allowlist=["red"])}
        pattern = events.EventPattern(source=[queue_name])
        whole, shaped = (events.Rule(stack, name, event_pattern=pattern) for name in ("A", "B"))
        item = events.EventField.from_path("$.detail.item")
        bucket = s3.Bucket(stack, "Uploads")
        for each, subscription, target, destination, event in (
            (queue, QueueSubscription, QueueTarget, QueueDestination, "OBJECT_CREATED"),
            (twin, SqsSubscription, SqsQueue, SqsDestination, "OBJECT_REMOVED"),
        ):
            plain.add_subscription(subscription(each))
            raw.add_subscription(
                subscription(each, raw_message_delivery=True, filter_policy=only_red)
            )
            whole.add_target(target(each))
            shaped.add_target(target(each, message=events.RuleTargetInput.from_object({"i": item})))
            bucket.add_event_notification(s3.EventType[event], destination(each))
        CfnOutput(stack, "PlainArn", value=plain.topic_arn)
        CfnOutput(stack, "RawArn", value=raw.topic_arn)
        CfnOutput(stack, "Bucket", value=bucket.bucket_name)
        CfnOutput(stack, "TwinUrl", value=twin.queue_url)

    application.declare(build)
    outputs, url = application.outputs, sqs.get_queue_url(QueueName=queue_name)["QueueUrl"]
    publish = boto3.client("sns").publish
    publish(TopicArn=outputs["RawArn"], Message="filtered out")
    publish(TopicArn=outputs["RawArn"], Message="Zoë", MessageAttributes=RED)
    publish(TopicArn=outputs["PlainArn"], Message="Zoë", Subject="hi", MessageAttributes=RED)
    entry = {"Source": queue_name, "DetailType": "Sold", "Detail": '{"item": "pen"}'}
    boto3.client("events").put_events(Entries=[entry])
    ours = contents(take(sqs, url, 4))
    assert ours == contents(take(boto3.client("sqs"), outputs["TwinUrl"], 4))
    assert ("Zoë", RED) in ours
    assert {"i": "pen"} in [json.loads(body) for body, _ in ours if body != "Zoë"]

    # S3 sends an event to only one destination, so there is no copy to compare.
    boto3.client("s3").put_object(Bucket=outputs["Bucket"], Key="uploaded", Body="x")
    [message] = take(sqs, url, 1)
    [record] = json.loads(message["Body"])["Records"]
    assert (record["eventName"], record["s3"]["object"]["key"]) == ("ObjectCreated:Put", "uploaded")


def test_a_fifo_topic_keeps_its_order_and_a_rejected_event_is_kept(application, sqs, queue_name):
    name = f"{queue_name}.fifo"

    def build(stack, service):
        queue = Queue(stack, "Jobs", service=service, queue_name=name, max_message_size_bytes=1024)
        topic = sns.Topic(stack, "Topic", fifo=True, content_based_deduplication=True)
        topic.add_subscription(QueueSubscription(queue, raw_message_delivery=True))
        buffer = EventBuffer.of(stack, queue)
        CfnOutput(stack, "TopicArn", value=topic.topic_arn)
        CfnOutput(stack, "KeptUrl", value=buffer.kept_events.queue_url)
        CfnOutput(stack, "BufferUrl", value=buffer.sqs_queue.queue_url)

    application.declare(build)
    outputs, url = application.outputs, sqs.get_queue_url(QueueName=name)["QueueUrl"]
    large, numbers = "x" * 2000, [str(number) for number in range(15)]
    publish, aws = boto3.client("sns").publish, boto3.client("sqs")
    for body in (*numbers[:5], large, *numbers[5:]):
        publish(TopicArn=outputs["TopicArn"], Message=body, MessageGroupId="order-7")
    arrived = take(sqs, url, len(numbers))
    assert [each["Body"] for each in arrived] == numbers
    assert {each["Attributes"]["MessageGroupId"] for each in arrived} == {"order-7"}

    [kept] = take(aws, outputs["KeptUrl"], 1)
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"MaximumMessageSize": "4096"})
    # The emulator has no StartMessageMoveTask, so this moves the event as that would.
    ids = {key: kept["Attributes"][key] for key in ("MessageGroupId", "MessageDeduplicationId")}
    aws.send_message(QueueUrl=outputs["BufferUrl"], MessageBody=kept["Body"], **ids)
    assert [each["Body"] for each in take(sqs, url, 1)] == [large]
