"""`rowq serve --tls-cert FILE --tls-key FILE`"""

import json
import subprocess
import time
from contextlib import closing
from http.client import HTTPSConnection
from random import Random
from ssl import create_default_context

import pytest
from click.testing import CliRunner

import rowq
from rowq_cli.main import main
from rowq_server.http.server import GRACE_S
from tests.payloads.links import read
from tests.server.raw import AUTHORIZATION


def self_signed(folder, name, protection=("-nodes",), host="IP:127.0.0.1"):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=rowq"
    command += f" -addext subjectAltName={host}"
    files = "-out", certificate, "-keyout", key
    subprocess.run([*command.split(), *files, *protection], check=True, capture_output=True)
    return certificate, key


@pytest.fixture
def server(serve, tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path, "server")
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    server = serve("--memory", "--tls-cert", certificate, "--tls-key", key)
    server.trust = create_default_context(cafile=certificate)
    return server


def test_queue_urls_are_https_and_an_idle_client_does_not_delay_a_stop(server):
    queue = server.queue()
    assert queue.url == f"https://127.0.0.1:{server.port}/000000000000/jobs"
    queue.send("private")
    assert queue.receive_one()["Body"] == "private"
    started_s = time.monotonic()
    assert server.stop() == (0, "")
    assert time.monotonic() - started_s < GRACE_S


def test_a_large_payload_travels_by_https_links(server):
    body = Random(0).randbytes(3 * 1024**2)
    with rowq.connect(server.endpoint, key="local:local") as client:
        jobs = client.create_queue("jobs")
        jobs.send_payload(body)
        [message] = jobs.receive()
        assert jobs.call("GetPayload", MessageId=message.id)["Url"].startswith(server.endpoint)
        assert read(message) == body


def test_a_stop_answers_a_long_poll(server):
    queue = server.queue()
    headers = {"Authorization": AUTHORIZATION, "X-Amz-Target": "AmazonSQS.ReceiveMessage"}
    with closing(HTTPSConnection("127.0.0.1", server.port, context=server.trust)) as poll:
        poll.request("POST", "/", json.dumps({"QueueUrl": "jobs", "WaitTimeSeconds": 20}), headers)
        queue.counts()  # Once a later request is answered, the server has read the poll.
        assert server.stop() == (0, "")
        assert poll.getresponse().read() == b"{}"


def test_the_limit_on_headers_holds(server):
    with closing(HTTPSConnection("127.0.0.1", server.port, context=server.trust)) as connection:
        connection.request("GET", "/health", headers={"Long": "x" * 100_000})
        assert connection.getresponse().status == 431
    assert server.stop() == (0, "")


def test_a_client_cannot_claim_tls_with_a_header(serve):
    server = serve("--memory")
    sqs = server.queue().sqs
    sqs.meta.events.register(
        "before-sign", lambda request, **_: request.headers.add_header("X-Forwarded-Proto", "https")
    )
    assert sqs.list_queues()["QueueUrls"][0].startswith("http://")


def test_unusable_files_are_named_before_the_server_listens(tmp_path, monkeypatch):
    monkeypatch.setattr("rowq_server.run.listen", lambda *_: pytest.fail("it listened"))
    certificate, key = self_signed(tmp_path, "server")
    other, encrypted = self_signed(tmp_path, "other", ("-passout", "pass:secret"))
    for options, status, reason in (
        (["--tls-cert", certificate], 2, "must be given together"),
        (["--tls-key", key], 2, "must be given together"),
        (["--tls-cert", tmp_path / "missing", "--tls-key", key], 2, "does not exist"),
        (["--tls-cert", key, "--tls-key", certificate], 1, "in PEM format"),
        (["--tls-cert", other, "--tls-key", key], 1, "its own private key"),
        (["--tls-cert", other, "--tls-key", encrypted], 1, "is encrypted"),
    ):
        result = CliRunner().invoke(main, ["serve", *map(str, options)])
        assert (result.exit_code, reason in result.stderr) == (status, True), result.stderr
