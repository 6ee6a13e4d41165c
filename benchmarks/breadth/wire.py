"""The API's actions: in JSON, in the Query protocol, and as events for the API function."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from types import SimpleNamespace
from typing import Any
from unittest import mock
from urllib.parse import urlencode

import boto3
from botocore.awsrequest import AWSResponse

import rowq
from benchmarks.breadth import cron_and_webhooks, topics
from benchmarks.breadth.cases import FLAT, LINEAR, Case, Interface
from benchmarks.breadth.site import (
    DEAD,
    DEEP,
    DELAYED,
    GROUPS,
    IN_FLIGHT,
    NO_MATCH,
    ONE_GROUP,
    TEAM,
    Site,
)
from rowq.protocol import Request
from rowq.protocol.actions import BY_NAME
from rowq.protocol.model import Members
from rowq.protocol.query_shapes import tree_from
from tests.handlers import events
from tests.handlers.stand_in import api_handler

_ALL = {"AttributeNames": ["All"]}
_TEN = {"MaxNumberOfMessages": 10, "MessageAttributeNames": ["All"], **_ALL}
_AUTHORIZATION = events.http_event()["headers"]["authorization"]


def _on(queue: rowq.Queue | str, **members: Any) -> Members:
    return {"QueueUrl": queue if isinstance(queue, str) else queue.name, **members}


def _entries(name: str, values: list[str], **common: Any) -> list[Members]:
    return [{"Id": str(n), name: value, **common} for n, value in enumerate(values)]


def _handle(s: Site, queue: str = DEEP, **members: Any) -> Members:
    return _on(queue, ReceiptHandle=s.leased(1, queue)[0].receipt_handle, **members)


def _handles(s: Site, **common: Any) -> Members:
    queue = s.new_queue(s.size.messages + 10)
    handles = [message.receipt_handle for message in s.leased(10, queue.name)]
    return _on(queue, Entries=_entries("ReceiptHandle", handles, **common))


def _fifo_send(s: Site, queue: str) -> Members:
    return _on(queue, MessageBody=s.name(), MessageGroupId="group-0")


def _attributes(s: Site) -> Members:
    value = {"DataType": "String", "StringValue": s.body[: s.size.body_bytes // 11]}
    return _on(DEEP, MessageBody="x", MessageAttributes={f"a{n}": value for n in range(10)})


def _permission(s: Site) -> Members:
    accounts = [f"{n:012}" for n in range(1, s.size.items + 1)]
    return _on(s.new_queue(), Label="label", AWSAccountIds=accounts, Actions=["SendMessage"])


def _permitted(s: Site) -> Members:
    s.client.call("AddPermission", **(permission := _permission(s)))
    return _on(permission["QueueUrl"], Label="label")


def _move(s: Site, **members: Any) -> Members:
    source, destination = s.dead_letters().name, s.new_queue().name
    order = {"SourceArn": s.arn(source), "DestinationArn": s.arn(destination)}
    return order | {"MaxNumberOfMessagesPerSecond": 1} | members


def _payload(s: Site) -> Members:
    message = s.holding_payload()
    return _on(message.queue, MessageId=message.id)


def _filtering(s: Site) -> Members:
    queue = s.new_queue()
    # With many more lines, the filter would exceed the limit on its work, and be refused.
    queue.send(json.dumps({"lines": [{"kind": "a" * 180}] * (s.size.body_bytes // 200 or 1)}))
    pattern = {"body": {"lines": {"kind": [{"wildcard": "*a*a*b"}, {"suffix": "b"}]}}}
    return _on(queue, Filter=json.dumps(pattern))


def _granted(s: Site) -> Members:
    return {"PrincipalArn": rowq.Access(s.client).grant(s.role(), send=s.words).arn}


CASES = [
    Case("CreateQueue", FLAT, lambda s: {"QueueName": s.name()}),
    Case("CreateQueue, tags", LINEAR, lambda s: {"QueueName": s.name(), "tags": s.tags}),
    Case("GetQueueUrl", FLAT, lambda s: {"QueueName": DEEP}),
    Case("ListQueues, all", LINEAR, lambda s: {"QueueNamePrefix": TEAM}),
    Case("ListQueues, a page", FLAT, lambda s: {"QueueNamePrefix": TEAM, "MaxResults": 10}),
    Case("ListDeadLetterSourceQueues", LINEAR, lambda s: _on(DEAD)),
    Case("GetQueueAttributes", FLAT, lambda s: _on(DEEP, **_ALL)),
    Case("GetQueueAttributes, groups", LINEAR, lambda s: _on(GROUPS, **_ALL)),
    Case("GetQueueAttributes, one group", FLAT, lambda s: _on(ONE_GROUP, **_ALL)),
    Case("SetQueueAttributes", FLAT, lambda s: _on(DEEP, Attributes={"VisibilityTimeout": "60"})),
    Case("PurgeQueue", FLAT, lambda s: _on(s.full_queue())),
    Case("DeleteQueue", FLAT, lambda s: _on(s.full_queue())),
    Case("TagQueue", LINEAR, lambda s: _on(s.new_queue(), Tags=s.tags)),
    Case("ListQueueTags", LINEAR, lambda s: _on(s.new_queue(tags=True))),
    Case("UntagQueue", LINEAR, lambda s: _on(s.new_queue(tags=True), TagKeys=s.words)),
    Case("AddPermission", LINEAR, _permission),
    Case("RemovePermission", LINEAR, _permitted),
    Case("SendMessage", FLAT, lambda s: _on(DEEP, MessageBody="x")),
    Case("SendMessage, groups", FLAT, lambda s: _fifo_send(s, GROUPS)),
    Case("SendMessage, one group", FLAT, lambda s: _fifo_send(s, ONE_GROUP)),
    Case("SendMessage, a large body", LINEAR, lambda s: _on(DEEP, MessageBody=s.body)),
    Case("SendMessage, large attributes", LINEAR, _attributes),
    Case(
        "SendMessageBatch",
        LINEAR,
        lambda s: _on(DEEP, Entries=_entries("MessageBody", [s.body[: len(s.body) // 10]] * 10)),
    ),
    Case("ReceiveMessage", FLAT, lambda s: _on(DEEP, VisibilityTimeout=0, **_TEN)),
    Case("ReceiveMessage, groups", FLAT, lambda s: _on(GROUPS, VisibilityTimeout=0, **_TEN)),
    Case("ReceiveMessage, one group", FLAT, lambda s: _on(ONE_GROUP, VisibilityTimeout=0, **_TEN)),
    Case("ReceiveMessage, past delayed", FLAT, lambda s: _on(DELAYED, VisibilityTimeout=0)),
    Case("ReceiveMessage, past leased", FLAT, lambda s: _on(IN_FLIGHT, VisibilityTimeout=0)),
    Case("ReceiveMessage, a large body", LINEAR, lambda s: _on(s.holding_body(), **_TEN)),
    Case("DeleteMessage", FLAT, _handle),
    Case("DeleteMessage, one group", FLAT, lambda s: _handle(s, ONE_GROUP)),
    Case("DeleteMessageBatch", FLAT, _handles),
    Case("ChangeMessageVisibility", FLAT, lambda s: _handle(s, VisibilityTimeout=0)),
    Case("ChangeMessageVisibilityBatch", FLAT, lambda s: _handles(s, VisibilityTimeout=0)),
    Case("PeekMessages", FLAT, lambda s: _on(DEEP, MaxResults=10)),
    Case("PeekMessages, groups", FLAT, lambda s: _on(GROUPS, MaxResults=10)),
    Case("PeekMessages, one group", FLAT, lambda s: _on(ONE_GROUP, MaxResults=10)),
    Case("PeekMessages, no match", LINEAR, lambda s: _on(DEAD, Filter=NO_MATCH)),
    Case("PeekMessages, a filter on a large body", LINEAR, _filtering),
    Case("GetMessage", FLAT, lambda s: _on(DEEP, MessageId=s.last_id())),
    Case("CancelMessage", FLAT, lambda s: _on(DEEP, MessageId=s.last_id())),
    # Starting counts what there is to move.
    Case("StartMessageMoveTask", LINEAR, _move),
    Case("StartSelectiveMoveTask", LINEAR, lambda s: _move(s, Filter=NO_MATCH)),
    Case(
        "StartCancelTask",
        LINEAR,
        lambda s: {"SourceArn": s.arn(s.full_queue().name), "Filter": NO_MATCH},
    ),
    Case("GetMessageMoveTask", FLAT, lambda s: {"TaskHandle": s.running_task().handle}),
    Case("CancelMessageMoveTask", FLAT, lambda s: {"TaskHandle": s.running_task().handle}),
    Case(
        "ListMessageMoveTasks", FLAT, lambda s: {"SourceArn": s.arn(s.running_task().source.name)}
    ),
    Case("CreatePayloadUpload", FLAT, lambda s: _on(DEEP, Size=len(s.body), Sha256="0" * 64)),
    Case("GetPayload", FLAT, _payload),
    Case("CreateKey", LINEAR, lambda s: {"Name": s.name(), "Scope": {"Send": s.words}}),
    Case("ListKeys", LINEAR, lambda s: {}),
    Case(
        "RevokeKey", FLAT, lambda s: {"KeyId": rowq.Access(s.client).create_key("k", send="*").id}
    ),
    Case("AddGrant", LINEAR, lambda s: {"PrincipalArn": s.role(), "Scope": {"Send": s.words}}),
    Case("ListGrants", LINEAR, lambda s: {}),
    Case("RevokeGrant", LINEAR, _granted),
    *cron_and_webhooks.ACTIONS,
    *topics.ACTIONS,
]


def _json(site: Site, action: str, members: Members) -> Callable[[], None]:
    target = {"x-amz-target": BY_NAME[action].operation.target}
    return _post(site, target | {"content-type": "application/x-amz-json-1.0"}, json.dumps(members))


def _query(site: Site, action: str, members: Members) -> Callable[[], None]:
    tree = tree_from(members, BY_NAME[action].operation.input)
    form = urlencode([("Action", action), *_fields("", tree)])
    return _post(site, {"content-type": "application/x-www-form-urlencoded"}, form)


def _fields(name: str, node: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict | list):
        for part, child in node.items() if isinstance(node, dict) else enumerate(node, 1):
            yield from _fields(f"{name}.{part}", child)
    else:
        yield name[1:], node


def _post(site: Site, headers: dict[str, str], body: str) -> Callable[[], None]:
    headers |= {"host": "127.0.0.1", "authorization": _AUTHORIZATION}
    request = Request("POST", "/", "", headers, body.encode(), "http")

    def post() -> None:
        response = site.wait(site.service.handle(request))
        _require_success(response.status, response.body)

    return post


def _invoke(site: Site, action: str, members: Members) -> Callable[[], None]:
    handler, event = _handler(site), events.json_event(action, members)
    environment = mock.patch.dict(os.environ, events.API_ENVIRONMENT)

    def invoke() -> None:
        with environment, redirect_stdout(StringIO()):
            answer = handler(event, events.Context())
        _require_success(answer["statusCode"], answer["body"].encode())

    return invoke


@cache
def _handler(site: Site) -> Any:
    """The real handler, over the site's engine and payloads. Its calls to AWS are stubbed."""
    session, success = boto3.Session(), AWSResponse("", 200, {}, None)

    def get_role(params: dict[str, Any], **_: Any) -> tuple[AWSResponse, Members]:
        arn = f"arn:aws:iam::{site.account}:role/{params['body']['RoleName']}"
        return success, {"Role": {"Arn": arn, "RoleId": "AROA" + "A" * 17}}

    secret = success, {"SecretString": json.dumps(events.KEY)}
    session.events.register("before-call", lambda **_: secret)
    session.events.register("before-call.iam.GetRole", get_role)
    loop = SimpleNamespace(run_until_complete=site.wait)
    environment = events.API_ENVIRONMENT | {"ROWQ_BUCKET": "none", "ROWQ_ACCOUNT": site.account}
    with mock.patch("rowq.handlers.http.endpoints.S3Payloads", return_value=site.payloads):
        return api_handler(site.engine, loop, session, environment)


def _require_success(status: int, body: bytes) -> None:
    # Only the failed entry of a batch says whose fault it was.
    if status != 200 or b"SenderFault" in body:
        raise RuntimeError(body[:500])


JSON = Interface("JSON", CASES, _json)
QUERY = Interface("Query", CASES, _query)
FUNCTION = Interface("function", CASES, _invoke)
