"""`rowq consume` as a process of its own, against the local server."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rowq
from rowq.engine import Release
from rowq_cli.consume.library_source import LibrarySource
from tests.behaviour.harness import PATIENCE_S
from tests.server.conftest import launch, serve  # noqa: F401

HANDLER = """
import json, os, sys, time

def handler(event, context):
    assert 0 < context.get_remaining_time_in_millis() <= 1000
    [record] = event["Records"]
    body, receives = record["body"], int(record["attributes"]["ApproximateReceiveCount"])
    sys.stdout.write(json.dumps([body, receives]) + "\\n")
    sys.stdout.flush()
    if receives == 1:
        if body == "report":
            return {"batchItemFailures": [{"itemIdentifier": record["messageId"]}]}
        if body == "throw":
            raise ValueError("as asked")
        if body == "exit":
            os._exit(1)
        if body == "hang":
            time.sleep(60)
    time.sleep(0.1)
"""


@pytest.fixture
def queue(serve):  # noqa: F811
    served = serve()
    with rowq.connect(served.endpoint) as client:
        yield served.endpoint, client.create_queue("jobs", VisibilityTimeout=0)


@pytest.fixture
def consume(queue, tmp_path):
    (tmp_path / "app.py").write_text(HANDLER)
    processes = []

    def start(*arguments):
        command = [Path(sys.executable).with_name("rowq"), "consume", "--endpoint-url", queue[0]]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen([*command, *arguments], cwd=tmp_path, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def test_each_way_of_failing_is_retried_and_a_signal_lets_the_last_call_finish(queue, consume):
    _, jobs = queue
    failing = ["report", "throw", "exit", "hang"]
    jobs.send_many(["fine", *failing])
    options = ["--batch-size=1", "--timeout=1", "--concurrency=2", "--report-batch-item-failures"]
    process = consume("jobs", "app:handler", *options)

    expected = [[body, 1] for body in ["fine", *failing]] + [[body, 2] for body in failing]
    assert sorted(json.loads(process.stdout.readline()) for _ in expected) == sorted(expected)
    process.send_signal(signal.SIGTERM)
    _, logged = process.communicate(timeout=PATIENCE_S)

    assert process.returncode == 0
    assert (jobs.counts().available, jobs.counts().in_flight) == (0, 0)
    for reason in ["ValueError: as asked", "timed out after 1 s", "Its process ended"]:
        assert reason in logged
    assert "local_function.py" not in logged


SLOW_IMPORT = """
import os, time

parent = os.getppid()
print("importing", flush=True)
while os.getppid() == parent:
    time.sleep(0.01)
handler = print
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_the_import_ends_both_processes_quietly(consume, tmp_path, number):
    (tmp_path / "slow.py").write_text(SLOW_IMPORT)
    process = consume("jobs", "slow:handler")
    assert process.stdout.readline() == "importing\n"
    process.send_signal(number)
    # The child holds the pipes too, so this waits for both.
    _, logged = process.communicate(timeout=PATIENCE_S)
    assert "Traceback" not in logged


def test_a_mistake_is_named_before_any_message_is_taken(queue, consume):
    _, jobs = queue
    jobs.send("untouched")
    for arguments, status, reason in [
        (["jobs", "app:missing"], 2, "has no attribute 'missing'"),
        (["jobs", "app:handler", "--batch-size=11"], 2, "needs a batching window"),
        (["nowhere", "app:handler"], 3, "does not exist"),
    ]:
        process = consume(*arguments)
        _, logged = process.communicate(timeout=PATIENCE_S)
        assert (process.returncode, reason in logged) == (status, True), logged
    assert jobs.receive()[0].receive_count == 1


STALE_HANDLER = """
import rowq

def handler(event, context):
    [record] = event["Records"]
    with rowq.connect(record["body"]) as client:
        jobs = client.queue("jobs")
        handle = record["receiptHandle"]
        jobs.call("ChangeMessageVisibility", ReceiptHandle=handle, VisibilityTimeout=0)
        print(len(jobs.receive(lease=600)), flush=True)
"""


def test_a_message_that_another_receiver_has_taken_is_not_deleted(queue, consume, tmp_path):
    endpoint, jobs = queue
    (tmp_path / "stale.py").write_text(STALE_HANDLER)
    jobs.send(endpoint)
    process = consume("jobs", "stale:handler")
    assert process.stdout.readline() == "1\n"
    process.send_signal(signal.SIGTERM)
    _, logged = process.communicate(timeout=PATIENCE_S)
    assert (jobs.counts().in_flight, "were not deleted" in logged) == (1, True)


OUTCOMES_HANDLER = """
import os, rowq

def handler(event, context):
    [record] = event["Records"]
    body = record["body"]
    os.write(1, f"{body} {context.aws_request_id}\\n".encode())
    raise {"throw": KeyError("email"), "defer": rowq.Defer(600), "reject": rowq.Reject("no")}[body]
"""


def test_errors_are_recorded_and_outcomes_applied(queue, consume, tmp_path):
    _, jobs = queue
    dead = jobs.client.create_queue("dead")
    target = dead.attributes("QueueArn")["QueueArn"]
    policy = json.dumps({"deadLetterTargetArn": target, "maxReceiveCount": 5})
    attributes = {"RedrivePolicy": policy, "VisibilityTimeout": "600"}
    jobs.call("SetQueueAttributes", Attributes=attributes)
    (tmp_path / "outcomes.py").write_text(OUTCOMES_HANDLER)
    ids = {body: jobs.send(body).id for body in ("throw", "defer", "reject")}
    process = consume("jobs", "outcomes:handler", "--batch-size=1")
    requests = dict(process.stdout.readline().split() for _ in ids)
    process.send_signal(signal.SIGTERM)
    _, logged = process.communicate(timeout=PATIENCE_S)

    def errors(queue, body):
        message = queue.call("GetMessage", MessageId=ids[body])["Message"]
        return [each["Error"] for each in message.get("Failures", [])]

    [error] = errors(jobs, "throw")
    assert error.startswith(f"KeyError: 'email'\n\nRequest id: {requests['throw']}\n\nTraceback")
    assert errors(dead, "reject") == [f"no\n\nRequest id: {requests['reject']}"]
    assert (errors(jobs, "defer"), jobs.get(ids["defer"]).receive_count) == ([], 0)
    assert ids["throw"] in logged


async def test_a_service_without_release_message_gets_a_plain_retry(queue, monkeypatch, caplog):
    _, jobs = queue
    jobs.send("job")
    [message], call = jobs.receive(lease=600), rowq.Queue.call

    def call_older_service(self, action, **members):
        if action == "ReleaseMessageBatch":
            raise rowq.InvalidRequest("No such action.", "InvalidAction")
        return call(self, action, **members)

    monkeypatch.setattr(rowq.Queue, "call", call_older_service)
    assert await LibrarySource(jobs).release([Release(message.receipt_handle)]) == [None]
    assert (jobs.counts().available, "plain retry" in caplog.text) == (1, True)


@pytest.mark.parametrize("cap", ["MaxInFlight", "GroupMaxInFlight"])
async def test_the_source_knows_when_a_cap_holds_messages_back(queue, cap):
    _, jobs = queue
    jobs.configure(**{cap: 1})
    source = LibrarySource(jobs)
    jobs.send_many(rowq.Outgoing(body, group_id="acme") for body in "ab")
    assert not await source.is_at_cap("acme")
    jobs.receive(lease=600)
    assert await source.is_at_cap("acme")
    jobs.configure(**{cap: None})
    assert not await source.is_at_cap("acme")


async def test_the_source_follows_a_live_queue_and_waits_for_its_rate(queue, monkeypatch):
    _, jobs = queue
    source, waits_s = LibrarySource(jobs), []
    monkeypatch.setattr("rowq_cli.consume.library_source.REFRESH_S", 0)
    monkeypatch.setattr(rowq.Queue, "receive", lambda *_, wait, lease: waits_s.append(wait) or [])
    await source.receive(10, 60, may_wait=False)
    jobs.configure(VisibilityTimeout=7, RateLimit={"limit": 3, "periodSeconds": 1})
    assert await source.visibility_s() == 7
    await source.receive(10, 60, may_wait=False)
    assert waits_s == [0, 1]
