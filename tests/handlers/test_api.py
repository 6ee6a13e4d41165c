import json
import logging
from base64 import b64decode
from xml.etree import ElementTree

import pytest

from tests.handlers.events import (
    ACCOUNT,
    HOST,
    KEY,
    REQUEST_ID,
    Context,
    form_event,
    http_event,
    json_event,
)
from tests.rig.emf import metrics

URL = f"https://{HOST}/{ACCOUNT}/jobs"
MIB = 1024 * 1024
LAMBDA_PAYLOAD_BYTES = 6 * MIB


@pytest.fixture
def invoke(load):
    handler = load("api")
    return lambda event, context=None: handler(event, context or Context())


@pytest.fixture
def call(invoke):
    def call(action, **members):
        answer = invoke(json_event(action, {"QueueUrl": URL, **members}))
        assert answer["statusCode"] == 200, answer
        return json.loads(answer["body"])

    created = invoke(json_event("CreateQueue", {"QueueName": "jobs"}))
    assert json.loads(created["body"]) == {"QueueUrl": URL}
    return call


def xml_text(answer, tag):
    return ElementTree.fromstring(answer["body"]).find(f".//{{*}}{tag}").text


def error_code(answer):
    return answer["statusCode"], answer["headers"]["x-amzn-query-error"].partition(";")[0]


def test_a_message_lives_across_invocations(call):
    call("SendMessage", MessageBody="héllo ☃")
    [message] = call("ReceiveMessage", VisibilityTimeout=0)["Messages"]
    assert message["Body"] == "héllo ☃"
    call("DeleteMessage", ReceiptHandle=message["ReceiptHandle"])
    assert not call("ReceiveMessage").get("Messages")


def test_an_arn_names_the_account_and_region_of_the_stack(call):
    attributes = call("GetQueueAttributes", AttributeNames=["QueueArn"])["Attributes"]
    assert attributes == {"QueueArn": f"arn:aws:sqs:us-east-1:{ACCOUNT}:jobs"}


def test_a_form_may_be_posted_to_the_queues_path(call, invoke):
    invoke(form_event("SendMessage", {"MessageBody": "a+b c"}, path=f"/{ACCOUNT}/jobs"))
    assert call("ReceiveMessage")["Messages"][0]["Body"] == "a+b c"


def test_a_request_may_have_a_query_and_no_body(call, invoke):
    answer = invoke(http_event(method="GET", query="Action=GetQueueUrl&QueueName=jobs"))
    assert xml_text(answer, "QueueUrl") == URL


def test_a_body_may_arrive_as_text(call, invoke):
    body = json.dumps({"QueueUrl": URL, "MessageBody": "☃"}, ensure_ascii=False).encode()
    event = http_event(headers={"x-amz-target": "AmazonSQS.SendMessage"}, body=body)
    invoke(event | {"body": b64decode(event["body"]).decode(), "isBase64Encoded": False})
    assert call("ReceiveMessage")["Messages"][0]["Body"] == "☃"


@pytest.mark.parametrize("character", ["&", '"', "\r", "é"])
def test_the_bodies_that_swell_most_fit_in_lambdas_answer(call, invoke, character):
    body = character * (MIB // len(character.encode()))
    call("SendMessage", MessageBody=body)
    call("SendMessage", MessageBody=body)
    receive = {"QueueUrl": URL, "VisibilityTimeout": 0, "MaxNumberOfMessages": 10}

    as_xml = invoke(form_event("ReceiveMessage", receive))
    as_json = invoke(json_event("ReceiveMessage", receive))
    assert xml_text(as_xml, "Body") == json.loads(as_json["body"])["Messages"][0]["Body"] == body
    assert max(len(json.dumps(as_xml)), len(json.dumps(as_json))) < LAMBDA_PAYLOAD_BYTES


@pytest.mark.parametrize(
    ("signing", "code"),
    [
        ({"key": None}, "MissingAuthenticationToken"),
        ({"key": KEY | {"id": "OTHER"}}, "InvalidClientTokenId"),
        ({"key": KEY | {"secret": "wrong"}}, "SignatureDoesNotMatch"),
        ({"region": "eu-west-1"}, "SignatureDoesNotMatch"),
    ],
)
def test_a_caller_without_the_key_is_denied_and_counted(invoke, capsys, signing, code):
    assert error_code(invoke(json_event("ListQueues", {}, **signing))) == (403, code)
    assert metrics(capsys) == [("rowq", "Denied", {"Deployment": "staging"}, [1])]


def test_other_calls_than_traffic_and_ordinary_refusals_cost_no_metric(call, invoke, capsys, logs):
    call("GetQueueAttributes", AttributeNames=["All"])
    invoke(json_event("GetQueueUrl", {"QueueName": "missing"}))
    assert metrics(capsys) == []
    [line] = map(json.loads, logs.getvalue().splitlines())
    facts = [line[name] for name in ("message", "action", "queue", "error", "correlation_id")]
    assert facts == ["Refused", "GetQueueUrl", "missing", "QueueDoesNotExist", REQUEST_ID]


def test_a_storage_fault_is_retryable_and_is_counted(call, invoke, session, resources, capsys):
    session.client("s3").delete_bucket(Bucket=resources.bucket)
    answer = invoke(json_event("SendMessage", {"QueueUrl": URL, "MessageBody": "x" * 100_000}))
    assert error_code(answer) == (503, "ServiceUnavailable")
    assert metrics(capsys) == [("rowq", "Faults", {"Deployment": "staging"}, [1])]


def test_an_unreadable_admin_key_is_a_retryable_error(invoke, secret):
    secret.reachable = False
    assert error_code(invoke(json_event("ListQueues", {}))) == (503, "ServiceUnavailable")


def test_an_answer_comes_before_the_gateway_gives_up(call, invoke):
    event = json_event("ReceiveMessage", {"QueueUrl": URL, "WaitTimeSeconds": 20})
    event["requestContext"]["timeEpoch"] -= 26_900
    assert error_code(invoke(event)) == (503, "ServiceUnavailable")

    call("SendMessage", MessageBody="not taken by the abandoned poll")
    assert len(call("ReceiveMessage")["Messages"]) == 1


def test_an_answer_comes_before_lambda_ends_the_invocation(call, invoke):
    event = form_event("ReceiveMessage", {"QueueUrl": URL, "WaitTimeSeconds": 20})
    answer = invoke(event, Context(remaining_ms=1_100))
    assert (answer["statusCode"], xml_text(answer, "Code")) == (503, "ServiceUnavailable")


def test_no_log_level_shows_a_body_a_handle_or_a_secret(load, logs, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "rowq")
    handler = load("api")

    def call(action, **members):
        event = json_event(action, {"QueueUrl": URL, **members})
        return event, json.loads(handler(event, Context())["body"])

    call("CreateQueue", QueueName="jobs")
    send, _ = call("SendMessage", MessageBody="confidential")
    call("SendMessage", MessageBody="confidential\x00")
    handle = call("ReceiveMessage")[1]["Messages"][0]["ReceiptHandle"]
    call("DeleteMessage", ReceiptHandle=f"{handle}?")
    call("DeleteMessage", ReceiptHandle=handle)

    written = logs.getvalue() + caplog.text + "".join(capsys.readouterr())
    assert "Served" in written
    signature = send["headers"]["authorization"][-64:]
    for private in ("confidential", send["body"], handle, signature, KEY["secret"]):
        assert private not in written


@pytest.mark.parametrize(
    ("arrives", "kept"),
    [
        ("Root=1-a-b", None),
        ("Self=1-c-d;Root=1-a-b", None),
        ("Root=1-a-b;Parent=e;Sampled=1", "Root=1-a-b;Parent=e;Sampled=1"),
        ("Self=1-c-d;Root=1-a-b;Parent=e;Sampled=1", "Root=1-a-b;Parent=e;Sampled=1"),
    ],
)
def test_a_message_carries_its_senders_trace_and_not_the_gateways(call, invoke, arrives, kept):
    event = json_event("SendMessage", {"QueueUrl": URL, "MessageBody": "hello"})
    event["headers"]["x-amzn-trace-id"] = arrives
    invoke(event)
    [message] = call("ReceiveMessage", AttributeNames=["All"])["Messages"]
    assert message["Attributes"].get("AWSTraceHeader") == kept
