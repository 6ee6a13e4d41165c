"""boto3 clients for both protocols, and what tests do with them again and again."""

import json
from contextlib import contextmanager
from functools import cached_property

import boto3
import botocore.session
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from rowq.client.endpoint import MODELS
from tests.rig import loopback

INVALID = "InvalidParameterValue"
BAD_ATTRIBUTE = "InvalidAttributeValue"
NO_QUEUE = "AWS.SimpleQueueService.NonExistentQueue"

# What the Query protocol calls one item of each collection, as SQS's API reference gives it.
ITEM_NAMES = {
    "AWSAccountIdList": "AWSAccountId",
    "ActionNameList": "ActionName",
    "AttributeNameList": "AttributeName",
    "BatchResultErrorEntryList": "BatchResultErrorEntry",
    "ListMessageMoveTasksResultEntryList": "ListMessageMoveTasksResultEntry",
    "MessageAttributeNameList": "MessageAttributeName",
    "MessageBodyAttributeMap": "MessageAttribute",
    "MessageBodySystemAttributeMap": "MessageSystemAttribute",
    "MessageList": "Message",
    "MessageSystemAttributeList": "MessageSystemAttributeName",
    "MessageSystemAttributeMap": "Attribute",
    "QueueAttributeMap": "Attribute",
    "QueueUrlList": "QueueUrl",
    "TagKeyList": "TagKey",
    "TagMap": "Tag",
} | {
    f"{action}Batch{side}EntryList": f"{action}Batch{side}Entry"
    for action in ("SendMessage", "DeleteMessage", "ChangeMessageVisibility")
    for side in ("Request", "Result")
}


def connect(
    endpoint, *, key=("test", "test"), attempts=1, retry_mode="standard", models=None, service="sqs"
):
    """A client that leaves all validation to the server. `models` is a folder to look in first."""
    session = botocore.session.Session() if models else loopback.botocore_session()
    if models:
        session.get_component("data_loader").search_paths.insert(0, str(models))
    config = Config(
        retries={"total_max_attempts": attempts, "mode": retry_mode},
        parameter_validation=False,
        max_pool_connections=32,
    )
    return boto3.Session(*key, region_name="us-east-1", botocore_session=session).client(
        service, endpoint_url=endpoint, config=config
    )


def connect_to_extensions(endpoint):
    return connect(endpoint, models=MODELS, service="rowq")


def write_query_model(folder):
    """Write SQS's model so that botocore uses its own Query serializer and XML parser."""
    loader = botocore.session.Session().get_component("data_loader")
    model = loader.load_service_model("sqs", "service-2")
    model["metadata"].update(protocol="query", protocols=["query"])
    del model["metadata"]["awsQueryCompatible"]
    for name, operation in model["operations"].items():
        if "output" in operation:
            operation["output"]["resultWrapper"] = f"{name}Result"
    for name, shape in model["shapes"].items():
        if shape["type"] == "map":
            shape["key"]["locationName"] = "Key" if name == "TagMap" else "Name"
            shape["value"]["locationName"] = "Value"
        if shape["type"] == "list" and name in ITEM_NAMES:
            shape["member"]["locationName"] = ITEM_NAMES[name]
        for member in shape.get("members", {}).values():
            if model["shapes"][member["shape"]]["type"] == "map":
                member["locationName"] = ITEM_NAMES[member["shape"]]
    path = folder / "sqs" / "2012-11-05" / "service-2.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(model))
    return folder


@contextmanager
def refused(code, message="", *, status=400):
    """Expect an error with this code and status, whose message contains `message`."""
    with pytest.raises(ClientError) as caught:
        yield
    response = caught.value.response
    assert response["Error"]["Code"] == code
    assert message in response["Error"]["Message"]
    assert response["ResponseMetadata"]["HTTPStatusCode"] == status


def entries(member, values, **common):
    return [{"Id": str(index), member: value, **common} for index, value in enumerate(values)]


def bodies(messages):
    return sorted(message["Body"] for message in messages)


def in_order(messages):
    return [message["Body"] for message in messages]


def redrive_policy(target, receives=1):
    return json.dumps({"deadLetterTargetArn": target.arn, "maxReceiveCount": receives})


def text(value, data_type="String"):
    return {"DataType": data_type, "StringValue": value}


class Queue:
    """A queue's URL bound to a client. Keyword arguments are boto3's own."""

    def __init__(self, sqs, url):
        self.sqs = sqs
        self.url = url

    @cached_property
    def arn(self):
        return self.attributes("QueueArn")["QueueArn"]

    def send(self, body="hello", **members):
        return self.sqs.send_message(QueueUrl=self.url, MessageBody=body, **members)

    def send_batch(self, batch):
        return self.sqs.send_message_batch(QueueUrl=self.url, Entries=batch)

    def send_all(self, texts, **members):
        """Returns their ids."""
        texts, ids = list(texts), []
        for start in range(0, len(texts), 10):
            answer = self.send_batch(entries("MessageBody", texts[start : start + 10], **members))
            assert "Failed" not in answer
            ids += [entry["MessageId"] for entry in answer["Successful"]]
        return ids

    def receive(self, limit=10, **members):
        answer = self.sqs.receive_message(QueueUrl=self.url, MaxNumberOfMessages=limit, **members)
        return answer.get("Messages", [])

    def receive_one(self, **members):
        (message,) = self.receive(**members)
        return message

    def delete(self, message):
        self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])

    def drain(self):
        """Receive and delete all that is available."""
        drained = []
        while messages := self.receive(AttributeNames=["All"], MessageAttributeNames=["All"]):
            handles = [message["ReceiptHandle"] for message in messages]
            batch = entries("ReceiptHandle", handles)
            assert not self.sqs.delete_message_batch(QueueUrl=self.url, Entries=batch).get("Failed")
            drained += messages
        return drained

    def fail_all(self):
        """Receive and release until nothing is left outside the dead-letter queue."""
        while self.receive(VisibilityTimeout=0):
            pass

    def change_visibility(self, message, seconds):
        self.sqs.change_message_visibility(
            QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"], VisibilityTimeout=seconds
        )

    def attributes(self, *names):
        answer = self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=names or ["All"])
        return answer.get("Attributes", {})

    def set(self, **attributes):
        self.sqs.set_queue_attributes(QueueUrl=self.url, Attributes=attributes)

    def counts(self):
        """How many messages are visible, in flight and delayed."""
        names = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]
        attributes = self.attributes(*names)
        return tuple(int(attributes[name]) for name in names)


class Fifo(Queue):
    """Unless it is given one, a message's group is the first character of its body."""

    def send(self, body="hello", **members):
        return super().send(body, **{"MessageGroupId": body[0], **members})

    def send_batch(self, batch):
        return super().send_batch([{"MessageGroupId": e["MessageBody"][0], **e} for e in batch])
