"""Each kind of text that we parse: good specimens of it, and the requests that carry it."""

import base64
import json
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rowq.protocol.actions import BY_TARGET
from rowq.store.payloads import Payload, Pointer
from rowq.store.payloads.names import seal_digest
from tests.behaviour.clients import entries, text
from tests.fuzzing.world import NOW_MS, QUEUES, arn, dead


class Target(NamedTuple):
    # Of a world.
    specimens: Callable
    # Of a world and a text.
    attempt: Callable


def as_bytes(text):
    return text.encode(errors="surrogatepass")


def documents(*values):
    return lambda _: [json.dumps(value) for value in values]


def in_base64(attempt):
    return lambda world, text: attempt(world, base64.b64encode(as_bytes(text)).decode())


async def handle(world, handle, queues=QUEUES):
    for queue in queues:
        batch = entries("ReceiptHandle", [handle, *world.handles[queue][:1]], VisibilityTimeout=9)
        await world.call("ChangeMessageVisibilityBatch", QueueUrl=queue, Entries=batch)
        members = {"QueueUrl": queue, "ReceiptHandle": handle}
        await world.call("ChangeMessageVisibility", **members, VisibilityTimeout=0)
        await world.call("DeleteMessage", **members)
        await world.call("DeleteMessageBatch", QueueUrl=queue, Entries=batch)


async def sealed_handle(world, fields):
    """The checksum is no secret, so anyone can make a handle with any fields."""
    for queue in QUEUES:
        await handle(world, f"{fields}_{zlib.crc32(as_bytes(f'{queue}#{fields}')):08x}", [queue])


def handles(world):
    return [each for queue in QUEUES for each in world.handles[queue]]


async def message_id(world, message_id):
    await world.call("StartSelectiveMoveTask", SourceArn=arn("dead"), MessageIds=[message_id])
    for queue in (*QUEUES, *map(dead, QUEUES)):
        for action in ("GetMessage", "GetPayload", "CancelMessage"):
            await world.call(action, QueueUrl=queue, MessageId=message_id)


async def task_handle(world, handle):
    for action in ("GetMessageMoveTask", "CancelMessageMoveTask"):
        await world.call(action, TaskHandle=handle)


async def page_token(world, token):
    for action in ("ListQueues", "ListKeys", "ListGrants"):
        await world.call(action, NextToken=token, MaxResults=1)
    await world.call("ListDeadLetterSourceQueues", QueueUrl="dead", NextToken=token)
    for queue in QUEUES:
        await world.call("PeekMessages", QueueUrl=queue, NextToken=token)
        await world.call("PeekMessages", QueueUrl=queue, NextToken=token, State="AVAILABLE")


async def signature(world, text):
    authorization, date, path, query = [*text.split("\n", 3), "", "", ""][:4]
    # No server gives a header or a URL with a lone surrogate, but for bytes that are not UTF-8.
    query = as_bytes(query).decode(errors="surrogateescape")
    await world.raw(
        b"", {"authorization": authorization, "x-amz-date": date}, path=path, query=query
    )


async def attribute(name, world, value):
    await world.call("CreateQueue", QueueName="new", Attributes={name: value})
    await world.call("SetQueueAttributes", QueueUrl="jobs", Attributes={name: value})


async def policy(world, value):
    await attribute("Policy", world, value)
    members = {"QueueUrl": "jobs", "Label": "more"}
    await world.call("AddPermission", **members, AWSAccountIds=["1" * 12], Actions=["*"])
    await world.call("RemovePermission", **members)


async def pointer(world, body):
    seal = {"rowq.payloadSeal": text("seal")}
    for attributes in (seal, {}):
        members = {"QueueUrl": "jobs", "MessageBody": body, "MessageAttributes": attributes}
        if sent := (await world.call("SendMessage", **members)).get("MessageId"):
            await world.call("GetPayload", QueueUrl="jobs", MessageId=sent)


async def pattern(world, value):
    await world.call("PeekMessages", QueueUrl="jobs", Filter=value)
    await world.call("StartSelectiveMoveTask", SourceArn=arn("dead"), Filter=value)


async def filtered_body(world, body):
    await world.call("SendMessage", QueueUrl="jobs", MessageBody=body)
    for each in PATTERNS:
        await world.call("PeekMessages", QueueUrl="jobs", Filter=json.dumps(each))


async def json_request(world, text):
    for target in BY_TARGET:
        await world.raw(as_bytes(text), {"x-amz-target": target})


async def query_request(world, text):
    await world.raw(text.encode(errors="ignore"), {})


PAYLOAD = Payload("jobs", NOW_MS // 1000, 5, "0" * 64, seal_digest("jobs", "seal"))
STATEMENT = {
    "Sid": "one",
    "Effect": "Deny",
    "Principal": {"AWS": ["arn:aws:iam::123456789012:role/worker", "*"], "Service": "sns"},
    "NotAction": ["sqs:Send*", "sqs:[?"],
    "Resource": arn("jobs"),
    "Condition": {"Bool": {"aws:SecureTransport": "false"}},
}
PATTERNS = [
    {"body": {"total": [{"numeric": [">", 0, "<=", 5.5]}, 7], "from": [{"cidr": "10.0.0.0/8"}]}},
    {"body": {"kind": [{"wildcard": "p*\\*d"}, {"anything-but": {"prefix": ["a"]}}]}},
    {"$or": [{"body": [{"suffix": {"equals-ignore-case": "T"}}]}, {"messageId": [None]}]},
    {"body": {"tags": {"b": [{"exists": True}, {"anything-but": [1, "a"]}]}}},
]
SIGNED = (
    "AWS4-HMAC-SHA256 Credential=admin/20270115/eu-west-1/sqs/aws4_request, "
    f"SignedHeaders=host;x-amz-date, Signature={'0' * 64}\n20270115T080000Z\n/a%20b\na=%41&b"
)
FORMS = [
    "Action=SendMessage&QueueUrl=jobs&MessageBody=a%C3%A9+b&DelaySeconds=1"
    "&MessageAttribute.1.Name=k&MessageAttribute.1.Value.DataType=Number"
    "&MessageAttribute.1.Value.StringValue=1.50e3",
    "Action=CreateQueue&QueueName=new&Attribute.1.Name=PriorityLevels&Attribute.1.Value=2"
    "&Tag.1.Key=k&Tag.1.Value=v",
    "Action=ReceiveMessage&QueueUrl=jobs.fifo&AttributeName=All&ReceiveRequestAttemptId=a",
]
MEMBERS = {
    "QueueUrl": "jobs",
    "MessageBody": "a",
    "Tags": {"k": "v"},
    "Name": "worker",
    "PrincipalArn": "arn:aws:iam::123456789012:role/worker",
    "Scope": {"Send": ["jobs*"]},
    "Entries": [{"Id": "a", "MessageBody": "b", "MessageAttributes": {"k": text("1", "Number")}}],
}
JSON_ATTRIBUTES = {
    "RedrivePolicy": {"deadLetterTargetArn": arn("dead"), "maxReceiveCount": 3},
    "RedriveAllowPolicy": {"redrivePermission": "byQueue", "sourceQueueArns": [arn("dead")]},
    "RetryBackoff": {"initialSeconds": 1.5, "multiplier": 2, "maximumSeconds": 60},
}

TARGETS = {
    "receipt handle": Target(handles, handle),
    "sealed receipt handle": Target(lambda world: [h[:-9] for h in handles(world)], sealed_handle),
    "message id": Target(lambda world: [*world.ids["jobs"], *world.ids["jobs.fifo"]], message_id),
    "task handle": Target(lambda world: world.tasks, task_handle),
    "decoded task handle": Target(
        lambda world: [base64.b64decode(world.tasks[0]).decode()], in_base64(task_handle)
    ),
    "page token": Target(lambda world: list(world.tokens.values()), page_token),
    "decoded page token": Target(lambda _: ["after:dead"], in_base64(page_token)),
    "signature": Target(lambda _: [SIGNED], signature),
    "policy": Target(documents({"Version": "2012-10-17", "Statement": [STATEMENT]}), policy),
    "payload pointer": Target(lambda _: [Pointer("rowq-local", PAYLOAD.key).body()], pointer),
    "filter": Target(documents(*PATTERNS), pattern),
    "filtered body": Target(documents({"total": 5, "from": "::1", "tags": [{}]}), filtered_body),
    "JSON request": Target(documents(MEMBERS), json_request),
    "Query request": Target(lambda _: FORMS, query_request),
} | {
    name: Target(documents(value), partial(attribute, name))
    for name, value in JSON_ATTRIBUTES.items()
}
