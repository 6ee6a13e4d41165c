"""Cron jobs as a user meets them: through the guide, boto3, the command line and a queues file."""

import json
import re
from unittest import mock

import pytest
from click.testing import CliRunner

import rowq
from rowq.engine import Engine
from rowq.store.sqlite import SqliteStore
from rowq_cli import queues_file
from rowq_cli.main import main
from rowq_cli.terminal import Failure
from tests.rig import docs

GUIDE = "guides/cron.md"
FILE = re.search(r"```toml\n(.*?)```", docs.text(GUIDE), re.DOTALL)[1]


@pytest.fixture
def reports(rowq_server, monkeypatch):
    monkeypatch.setenv("ROWQ_ENDPOINT_URL", rowq_server.endpoint)
    with rowq.connect() as client:
        yield client.create_queue("reports")


def test_the_guides_first_example(reports):
    docs.run(docs.snippets(GUIDE)[0])
    assert [(job.name, job.paused, job.next_times) for job in reports.cron] == [
        ("heartbeat", True, ())
    ]


def test_the_guides_test(rowq_server):
    exec(docs.snippets(GUIDE)[1], names := {})
    names["test_a_report_is_requested_each_hour"](rowq_server)


def test_a_message_keeps_its_attributes_through_a_pause(reports, rowq_server):
    attributes = {"text": "a", "number": 7, "data": b"\0"}
    reports.cron.put("job", "every 1m", "body", attributes=attributes, missed="all")
    reports.cron.pause("job")
    job = reports.cron.resume("job")
    assert (job.attributes, job.missed) == (attributes, "all")
    rowq_server.advance(60)
    [message] = reports.receive(10, wait=0)
    scheduled = {"rowq.scheduledAt": f"{job.next_times[0]:%Y-%m-%dT%H:%M:%SZ}"}
    assert message.attributes == attributes | scheduled


def test_declaring_a_job_again_resumes_it_only_if_asked(reports):
    assert not reports.cron.put("job", "@daily", "body").paused
    reports.cron.pause("job")
    assert reports.cron.put("job", "@hourly", "body").paused
    CliRunner().invoke(main, "cron put reports job @daily new")
    assert [(job.body, job.paused) for job in reports.cron] == [("new", True)]
    assert not reports.cron.put("job", "@daily", "body", paused=False).paused


def test_a_job_that_cannot_send_can_be_paused(reports):
    reports.cron.put("job", "@daily", "x" * 2_000)
    reports.configure(MaximumMessageSize=1_024)
    assert reports.cron.pause("job").paused
    with pytest.raises(rowq.InvalidRequest, match="reports has no cron job other"):
        reports.cron.pause("other")


@pytest.mark.parametrize("denied", ["ReceiveMessage", "SendMessage", "PutCronJob"])
def test_resuming_a_job_is_no_way_round_a_policy(reports, denied):
    reports.cron.put("job", "@daily", "body", paused=True)
    statement = {"Effect": "Deny", "Principal": "*", "Action": f"sqs:{denied}", "Resource": "*"}
    reports.configure(Policy=json.dumps({"Statement": [statement]}))
    with pytest.raises(rowq.AccessDenied):
        reports.cron.resume("job")


def test_a_listing_has_every_page(reports):
    names = [f"job{number:03}" for number in range(120)]
    for name in names:
        reports.cron.put(name, "@yearly", "body")
    assert [job.name for job in reports.cron] == names


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "a b"}, "name has 1 to 80"),
        ({"missed": "some"}, "once, skip or all"),
        ({"body": "\0"}, "invalid character"),
        ({"body": "x" * 300_000}, "at most 262144 bytes"),
        ({"group_id": "a b"}, "MessageGroupId"),
    ],
)
def test_a_bad_job_is_refused_with_its_cause(reports, change, cause):
    with pytest.raises(rowq.InvalidRequest, match=cause):
        reports.cron.put(**{"name": "job", "expression": "@daily", "body": "body"} | change)
    assert list(reports.cron) == []


def test_the_command_line(reports):
    def run(line):
        return CliRunner().invoke(main, f"cron {line}")

    saved = run("put reports daily '0 9 * * *' hi --time-zone Europe/Berlin -a to=Ada")
    assert "Next: " in saved.output
    assert "Europe/Berlin" in run("list reports").output
    run("pause reports daily")
    [listed] = json.loads(run("list reports --json").output)
    assert (listed["paused"], listed["attributes"]) == (True, {"to": "Ada"})
    assert len(json.loads(run("resume reports daily --json").output)["next_times"]) == 3
    assert [run("delete reports daily").exit_code != 0 for _ in range(2)] == [False, True]


async def test_a_queues_file_declares_jobs_and_does_not_resume_them(tmp_path):
    engine, path = Engine(store := SqliteStore(None)), tmp_path / "queues.toml"
    backend = mock.Mock(check_kms_key=None)
    for text, paused in [(FILE, False), (FILE + "paused = true", True), (FILE, True)]:
        path.write_text(text)
        await queues_file.declare(engine, backend, queues_file.read(path))
        job = (await engine.cron.get("reports", "daily")).job
        assert (job.time_zone, job.paused) == ("Europe/Berlin", paused)
    path.write_text(FILE + "timezone = 'UTC'")
    with pytest.raises(Failure, match="The nearest is time-zone"):
        queues_file.read(path)
    await store.close()
