"""A warm instance calls AWS for the messages, and for the rest only as its caches run out."""

import json
from collections import Counter

import pytest
from botocore.awsrequest import AWSResponse

from rowq.access.aws_secrets import REFRESH_MS
from rowq.access.cache import CACHE_MS
from rowq.engine.clock import ManualClock, SystemClock
from rowq.store import Table
from tests.handlers.events import ACCOUNT, IAM_API_ID, KEY, Context, json_event

ROLE = f"arn:aws:iam::{ACCOUNT}:role/worker"
SESSION = f"arn:aws:sts::{ACCOUNT}:assumed-role/worker/task"
SCOPE = {"Send": ["jobs"], "Consume": ["jobs"]}
FOR_THE_MESSAGE = Counter(PutItem=1, Query=1, UpdateItem=1, DeleteItem=1)


def get_role(**_):
    return AWSResponse("", 200, {}, None), {"Role": {"Arn": ROLE, "RoleId": "AROA"}}


@pytest.fixture
def calls(session, resources):
    calls = Counter()

    def note(model, params, **_):
        on_settings = params.get("TableName") == resources.tables[Table.QUEUES]
        calls["settings" if on_settings else model.name] += 1

    session.events.register("provide-client-params", note)
    return calls


@pytest.fixture
def clock():
    return ManualClock(SystemClock().now_ms())


@pytest.fixture(params=["the admin key", "an issued key", "a role"])
def carry(request, calls, load, clock, session):
    """Sends, receives and deletes a message, as one kind of caller."""
    handler, key, context = load("api", clock), KEY, {}

    def call(action, **members):
        event = json_event(action, members, key=key)
        event["requestContext"] |= context
        answer = handler(event, Context())
        assert answer["statusCode"] == 200, answer
        return json.loads(answer["body"])

    def carry():
        call("SendMessage", QueueUrl="jobs", MessageBody="hello")
        [message] = call("ReceiveMessage", QueueUrl="jobs")["Messages"]
        call("DeleteMessage", QueueUrl="jobs", ReceiptHandle=message["ReceiptHandle"])

    call("CreateQueue", QueueName="jobs")
    if request.param == "an issued key":
        issued = call("CreateKey", Name="worker", Scope=SCOPE)
        key = {"id": issued["Key"]["KeyId"], "secret": issued["Secret"]}
    if request.param == "a role":
        session.events.register("before-call.iam.GetRole", get_role)
        call("AddGrant", PrincipalArn=ROLE, Scope=SCOPE)
        identity = {"userArn": SESSION, "userId": "AROA:task"}
        context = {"apiId": IAM_API_ID, "authorizer": {"iam": identity}}
    carry()
    calls.clear()
    return carry


def test_a_warm_request_reads_nothing_but_the_timeline(carry, calls):
    carry()
    assert calls == FOR_THE_MESSAGE


def test_settings_rights_and_secrets_are_read_by_the_clock_not_by_the_request(carry, calls, clock):
    clock.advance(max(REFRESH_MS, CACHE_MS))
    carry()
    carry()
    others = calls - FOR_THE_MESSAGE - FOR_THE_MESSAGE
    # The queue's record and the caller's rights, and the secret that its key depends on.
    assert others["settings"] > 0
    assert others <= Counter(settings=2, GetSecretValue=1)
