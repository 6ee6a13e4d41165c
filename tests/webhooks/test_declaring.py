"""Webhooks as a user declares them: by the guide, boto3, the command line and a queues file."""

import json
import shlex

import pytest
from click.testing import CliRunner

import rowq
from rowq_cli import queues_file
from rowq_cli.main import main
from rowq_cli.terminal import Failure
from tests.rig import docs
from tests.rig.loopback import HOST

GUIDE = "guides/webhooks.md"
ORIGIN = "http://127.0.0.1:8000"


@pytest.fixture
def environment(rowq_server, monkeypatch):
    monkeypatch.setenv("ROWQ_ENDPOINT_URL", rowq_server.endpoint)
    monkeypatch.setenv("API_KEY", "the key")


@pytest.mark.usefixtures("environment")
def test_the_guides_programs(rowq_server, endpoint):
    def deliver(handle):
        rowq_server.advance(0)
        handle(endpoint.requests[0].body, dict(endpoint.requests[0].headers))

    putting, handling, _, rotating = docs.snippets(GUIDE)
    putting = putting.replace(ORIGIN, f"http://{HOST}:{endpoint.port}")
    docs.run(putting, handling, rotating, "deliver(handle)", deliver=deliver)


@pytest.mark.usefixtures("environment")
def test_the_guides_commands(rowq_server, orders, endpoint):
    def run(line):
        result = CliRunner().invoke(main, shlex.split(line)[1:])
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    lines = docs.snippets(GUIDE, "sh")[0].replace(ORIGIN, endpoint.url).splitlines()
    old, shown, new = map(run, lines[:3])
    assert "X-Api-Key" in shown
    assert "the key" not in shown
    assert json.loads(run(f"{lines[1]} --json"))["timeout"] == 120
    assert run(lines[0]) == ""
    orders.send("job")
    rowq_server.advance(0)
    [request] = endpoint.requests
    assert (request.is_signed_with(old), request.is_signed_with(new)) == (True, True)
    assert request.headers["x-api-key"] == "the key"
    run(lines[3])
    assert orders.webhook() is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"timeout": 601}, "from 1 to 600"),
        ({"max_concurrency": 0}, "from 1 to 1000"),
        ({"secret": "hunter2"}, "24 to 64 random bytes"),
        ({"headers": {"A": "hunter2\r\nB: c"}}, "printable ASCII"),
        ({"headers": {"A: hunter2": "b"}}, "HTTP token"),
        ({"headers": {"Content-Length": "1"}}, "cannot set the header"),
        ({"headers": {"Webhook-Signature": "a"}}, "cannot set the header"),
        ({"headers": {"A": "b", "a": "b"}}, "only in case"),
        ({"headers": {"A": "b" * 5_000}}, "4096 characters"),
        ({"url": "http://app.test/hunter2"}, "not HTTPS on a public address"),
    ],
)
def test_a_bad_webhook_is_refused_with_its_cause_and_no_secret(orders, endpoint, change, cause):
    with pytest.raises(rowq.InvalidRequest, match=cause) as refusal:
        orders.put_webhook(**{"url": endpoint.url} | change)
    assert "hunter2" not in str(refusal.value)
    assert orders.webhook() is None


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('"https://app.test"', "must be a table with a url"),
        ('{url = "https://app.test", concurrency = 1}', "The nearest is max-concurrency"),
        ('{url = "https://app.test", max-concurrency = "1"}', "whole number"),
        ('{url = "https://app.test", headers = {A = 1}}', "must be a string"),
        ('{url = "env:NOT_SET"}', "NOT_SET is not set"),
    ],
)
def test_a_mistake_in_a_queues_file_is_named(tmp_path, table, cause):
    (path := tmp_path / "queues.toml").write_text(f"[queues.orders]\nwebhook = {table}")
    with pytest.raises(Failure, match=cause):
        queues_file.read(path)
