"""`rowq move` and `rowq cancel --where`, which count and ask first."""

import json

import pytest

from rowq_cli.terminal import Exit


@pytest.fixture
def jobs(client):
    client.create_queue("aside")
    jobs = client.create_queue("jobs")
    jobs.send_many(json.dumps({"tenant": tenant}) for tenant in "aaab")
    return jobs


@pytest.mark.parametrize(
    ("command", "question", "done"),
    [
        ("move jobs --to aside", "Move 3 messages from jobs to aside?", "Moved 3 messages"),
        ("cancel jobs", "Cancel 3 messages in jobs?", "Cancelled 3 messages"),
    ],
)
def test_it_counts_and_asks_first(run, jobs, at_a_terminal, command, question, done):
    line = f"{command} --where tenant=a"
    assert question in run.error(line, stdin="n\n")
    assert run.json(f"{line} --dry-run")["selected"] == 3
    assert jobs.counts().available == 4
    assert done in run(line, stdin="y\n").stdout
    assert jobs.counts().available == 1
    assert " 0 messages" in run(line).stdout


def test_a_script_must_say_yes(run, jobs, client):
    assert "Move 4 messages" in run.error("move jobs --to aside", status=2)
    assert run.json("move jobs --to aside --yes")["moved"] == 4
    assert client.queue("aside").counts().available == 4


def test_a_cancel_takes_either_ids_or_a_filter(run, jobs):
    for arguments in ("", "an-id --where tenant=a", "an-id --dry-run"):
        run.error(f"cancel jobs {arguments} --yes", status=2)
    assert jobs.counts().available == 4


def test_a_message_that_cannot_move_is_reported(run, jobs):
    jobs.configure(MaximumDelaySeconds=9_000)
    jobs.send("scheduled", delay=5_000)
    assert "Left 1 message due later" in run.error("move jobs --to aside --yes")
    assert tuple(jobs.counts()) == (0, 0, 1)


def test_each_command_lists_its_own_tasks(run, jobs):
    run("cancel jobs --where tenant=a --yes")
    assert [each["moved"] for each in run.json("cancel jobs --status")] == [3]
    assert run.json("move jobs --status") == []


def test_a_move_can_be_stopped(run, jobs):
    task = jobs.move("aside", per_second=1)
    run.error("cancel jobs --stop", status=Exit.NOT_FOUND)
    run("move jobs --stop")
    assert task.refresh().status in ("CANCELLING", "CANCELLED")
    assert jobs.counts().available == 4 - task.refresh().moved >= 3


def test_an_import_replaces_nothing(run, client):
    queue = client.create_queue("jobs", DeduplicationMode="replace")
    queue.send("first", deduplication_id="one")
    queue.receive(lease=0)
    queue.send("second", deduplication_id="one")
    run("export jobs jobs.jsonl")
    run("create copy --deduplication-mode replace")
    run("import copy jobs.jsonl")
    assert client.queue("copy").counts().available == 2


def test_it_says_that_messages_in_flight_were_skipped(run, jobs):
    assert "in flight" not in run("cancel jobs --where tenant=b --yes").stdout
    jobs.receive(2)
    printed = run("cancel jobs --where tenant=a --yes").stdout
    assert "Cancelled 1 message. jobs holds 2. Messages in flight are skipped" in printed
