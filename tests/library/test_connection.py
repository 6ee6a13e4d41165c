"""Where calls go, and as whom. Stand-ins on loopback play the gateway and the stack."""

import json
import os
import re
import socket
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import click
import pytest
from click.testing import CliRunner

import rowq
from rowq_cli.connection import connected

AWS_JSON = "application/x-amz-json-1.0"


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        scope = re.search(r"Credential=(.*?)/\d+/(.*?)/(.*?)/", self.headers["authorization"])
        self.server.seen.append((self.path, *scope.groups()))
        status, content_type, body = self.server.answers[min(len(self.server.seen), 2) - 1]
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def _no_pause_between_attempts(monkeypatch):
    monkeypatch.setattr("random.uniform", lambda *_: 0)


@pytest.fixture
def gateway():
    """`seen` holds each call's path, key id, region and signing name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen, server.answers = [], [(200, AWS_JSON, "{}")] * 2
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def stack(gateway, ministack, ministack_session, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", ministack)
    name = f"rowq-{uuid.uuid4().hex}"
    secret = ministack_session.client("secretsmanager").create_secret(
        Name=name, SecretString=json.dumps({"id": "admin", "secret": "s"})
    )
    outputs = {
        "Endpoint": f"{gateway.url}/keys",
        "IamEndpoint": f"{gateway.url}/iam",
        "AdminKeySecret": secret["ARN"],
    }
    template = {
        "Resources": {"Bucket": {"Type": "AWS::S3::Bucket"}},
        "Outputs": {key: {"Value": value} for key, value in outputs.items()},
    }
    cloudformation = ministack_session.client("cloudformation")
    cloudformation.create_stack(StackName=name, TemplateBody=json.dumps(template))
    cloudformation.get_waiter("stack_create_complete").wait(
        StackName=name, WaiterConfig={"Delay": 0.05, "MaxAttempts": 400}
    )
    return name


@click.command()
@click.argument("queue")
@connected
def purge(client, queue):
    client.queue(queue).purge()


def test_the_default_is_the_local_server_whatever_aws_settings_say(monkeypatch, nowhere):
    monkeypatch.setenv("AWS_ENDPOINT_URL_SQS", nowhere)
    assert repr(rowq.connect()) == "Client(http://127.0.0.1:9324)"


def test_loopback_needs_no_aws_settings_and_ignores_broken_ones(
    rowq_server, monkeypatch, nowhere, tmp_path
):
    for name in [name for name in os.environ if name.endswith(("_REGION", "_KEY", "_KEY_ID"))]:
        monkeypatch.delenv(name)
    (tmp_path / "config").write_text("not a config file")
    hostile = {
        "AWS_PROFILE": "missing",
        "AWS_CONFIG_FILE": str(tmp_path / "config"),
        "AWS_ENDPOINT_URL_SQS": nowhere,
        "AWS_USE_FIPS_ENDPOINT": "true",
        "AWS_USE_DUALSTACK_ENDPOINT": "true",
        "HTTP_PROXY": nowhere,
    }
    for name, value in hostile.items():
        monkeypatch.setenv(name, value)
    assert rowq.connect().create_queue("jobs").url().startswith(rowq_server.endpoint)


@pytest.mark.parametrize(
    ("options", "in_environment", "expected"),
    [
        ({}, None, ("local", "us-east-1", "sqs")),
        ({}, "mine:s", ("mine", "us-east-1", "sqs")),
        ({"key": "given:s:s", "region": "eu-west-1"}, "mine:s", ("given", "eu-west-1", "sqs")),
        ({"role": True}, "mine:s", ("test", "us-east-1", "execute-api")),
    ],
)
def test_who_signs_at_an_endpoint(gateway, monkeypatch, options, in_environment, expected):
    if in_environment:
        monkeypatch.setenv("ROWQ_KEY", in_environment)
    client = rowq.connect(gateway.url, **options)
    client.call("ListQueues")
    client.call("ListKeys")
    assert gateway.seen == [("/", *expected)] * 2


@pytest.mark.parametrize(
    ("host", "signing_name"),
    [
        ("x.execute-api.eu-north-1.amazonaws.com", "execute-api"),
        ("x.lambda-url.eu-north-1.on.aws", "lambda"),
    ],
)
def test_an_aws_host_gives_the_region_and_means_the_role(gateway, monkeypatch, host, signing_name):
    resolve = socket.getaddrinfo
    monkeypatch.setattr("socket.getaddrinfo", lambda _, *rest: resolve("127.0.0.1", *rest))
    url = f"http://{host}.localhost:{gateway.server_port}"
    rowq.connect(url).call("ListQueues")
    assert gateway.seen == [("/", "test", "eu-north-1", signing_name)]


def test_who_signs_at_a_stack(gateway, stack):
    for options in [{}, {"key": "mine:s"}, {"admin": True}]:
        rowq.connect(stack=stack, **options).call("ListQueues")
    for options, environment in [(["--role"], {}), ([], {"ROWQ_KEY": "mine:s"}), ([], {})]:
        result = CliRunner().invoke(purge, ["jobs", "--stack", stack, *options], env=environment)
        assert result.exit_code == 0, result.output
    as_role, with_key, as_admin = (
        ("/iam", "test", "us-east-1", "execute-api"),
        ("/keys", "mine", "us-east-1", "sqs"),
        ("/keys", "admin", "us-east-1", "sqs"),
    )
    assert gateway.seen == [as_role, with_key, as_admin] * 2

    with pytest.raises(rowq.ConfigurationError, match="Cannot read the stack other"):
        rowq.connect(stack="other")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"endpoint_url": "localhost:9324"}, "must be a URL"),
        ({"endpoint_url": "http://localhost:port"}, "must be a URL"),
        ({"endpoint_url": ""}, "is empty"),
        ({"endpoint_url": "http://localhost", "stack": "rowq"}, "not both"),
        ({"key": "only-a-secret"}, "must be id:secret"),
        ({"key": "a:b", "role": True}, "one of"),
        ({"admin": True}, "Name the stack"),
        ({"role": True, "profile": "missing"}, "missing"),
        ({"region": "no region"}, "no region"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, cause):
    with pytest.raises(rowq.ConfigurationError, match=cause) as raised:
        rowq.connect(**options)
    assert "only-a-secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("answer", "kind", "advice"),
    [
        ((403, "application/json", '{"message":"Forbidden"}'), rowq.AccessDenied, "execute-api"),
        ((429, "application/json", '{"message":"Too Many"}'), rowq.Unavailable, "Try again"),
        ((502, "text/html", "<html>"), rowq.Unavailable, "Try again"),
        ((404, "text/html", "<html>"), rowq.ConfigurationError, "a rowq endpoint"),
        ((200, "text/html", "<html>"), rowq.ConfigurationError, "did not answer as rowq"),
        ((400, AWS_JSON, '{"__type":"x#QueueDoesNotExist"}'), rowq.QueueNotFound, "create it"),
        ((403, AWS_JSON, '{"__type":"x#AccessDeniedException"}'), rowq.AccessDenied, "rowq keys"),
        ((403, AWS_JSON, '{"__type":"x#RequestThrottled"}'), rowq.Unavailable, "Throttled"),
    ],
)
def test_each_answer_has_its_error(gateway, answer, kind, advice):
    gateway.answers = [answer] * 2
    with pytest.raises(kind, match=advice):
        rowq.connect(gateway.url).queue("jobs").send("job")


def test_a_call_that_the_gateway_throttles_has_three_attempts(gateway):
    throttled = (429, "application/json", '{"message":"Too Many Requests"}')
    queue = rowq.connect(gateway.url).queue("jobs")
    gateway.answers = [throttled, (200, AWS_JSON, '{"MessageId":"first"}')]
    assert queue.send("job").id == "first"

    gateway.seen, gateway.answers = [], [throttled] * 2
    with pytest.raises(rowq.Unavailable):
        queue.send("job")
    assert len(gateway.seen) == 3


def test_a_refusal_after_a_failed_attempt_is_uncertain(gateway):
    gateway.answers = [(504, "text/html", ""), (400, AWS_JSON, '{"__type":"x#QueueDoesNotExist"}')]
    with pytest.raises(rowq.QueueNotFound) as raised:
        rowq.connect(gateway.url).queue("jobs").delete()
    assert raised.value.uncertain


def test_a_command_ends_with_one_line_and_a_telling_status(rowq_server, nowhere):
    def run(*arguments):
        result = CliRunner().invoke(purge, arguments)
        [line] = result.stderr.splitlines()
        return result.exit_code, line

    assert run("a\x1b[2J\n") == (
        3,
        r"Error: The queue a\x1b[2J\n does not exist. Check its name, or create it.",
    )
    status, line = run("jobs", "--endpoint-url", nowhere)
    assert (status, "Is `rowq serve` running?" in line) == (5, True)
    assert run("jobs", "--endpoint-url", "nonsense")[0] == 2
