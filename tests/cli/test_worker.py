"""`rowq worker`"""

import sys

import pytest
from click.testing import CliRunner

from rowq_cli.main import main

APP = """
import functools, os, signal

seen = []

def finish(message):
    seen.append(message.body)
    if len(seen) == 3:
        os.kill(os.getpid(), signal.SIGTERM)

def plain(message):
    message.queue.client.queue("done").send(message.json())
    finish(message)

async def awaiting(message):
    await message.queue.client.queue("done").send(await message.json())
    finish(message)

@functools.wraps(awaiting)
def decorated(message):
    return awaiting(message)
"""


@pytest.fixture
def run(rowq_server, tmp_path, monkeypatch):
    (tmp_path / "worker_app.py").write_text(APP)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield lambda *arguments: CliRunner().invoke(main, ["worker", *arguments])
    sys.modules.pop("worker_app", None)


@pytest.mark.parametrize("function", ["plain", "awaiting", "decorated"])
def test_it_runs_either_kind_of_function_until_a_signal(run, rowq_client, function):
    urgent, bulk, done = map(rowq_client.create_queue, ["urgent", "bulk", "done"])
    urgent.send_many([{"n": 1}, {"n": 2}])
    bulk.send({"n": 3})
    result = run(f"worker_app:{function}", "urgent=5", "bulk", "--concurrency", "1")
    assert result.exit_code == 0, result.output
    assert sorted(message.json()["n"] for message in done.receive(10)) == [1, 2, 3]
    assert urgent.counts() == bulk.counts() == (0, 0, 0)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("worker_app.py jobs", 2, "is not MODULE:FUNCTION"),
        ("absent:plain jobs", 2, "No module named 'absent'"),
        ("worker_app:absent jobs", 2, "no attribute 'absent'"),
        ("worker_app:seen jobs", 2, "not a function"),
        ("worker_app:plain jobs=high", 2, "must be a number"),
        ("worker_app:plain jobs --direct", 2, "needs a stack's name"),
        ("worker_app:plain jobs", 3, "jobs does not exist"),
        ("worker_app:awaiting jobs", 3, "jobs does not exist"),
    ],
)
def test_what_cannot_work_is_explained(run, arguments, status, cause):
    result = run(*arguments.split())
    assert (result.exit_code, cause in result.stderr) == (status, True), result.output


def test_it_says_that_it_is_stopping(rowq_client, run, capfd):
    rowq_client.create_queue("done")
    rowq_client.create_queue("jobs").send_many({"n": n} for n in range(3))
    main(["worker", "worker_app:plain", "jobs", "--concurrency=1"], standalone_mode=False)
    assert "A second signal stops at once." in capfd.readouterr().err
