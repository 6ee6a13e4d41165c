"""`rowq history` and `rowq replay`, and reading the archive with `peek` and `export`."""

import io
import json
from pathlib import Path

import pytest

import rowq


@pytest.fixture(params=["jobs", "jobs.fifo"])
def jobs(request, run, client):
    run(f"create {request.param} --archive 30d")
    return client.queue(request.param)


def process(queue, *numbers):
    """Send and delete a message for each number, and return their ids."""
    ids = []
    for number in numbers:
        fifo = {"group_id": "g", "deduplication_id": str(number)} if queue.is_fifo else {}
        ids.append(queue.send(json.dumps({"n": number}), **fifo).id)
        queue.delete_many(queue.receive())
    return ids


def test_a_history_tells_a_dead_letters_whole_story(run, client, jobs):
    dead = jobs.name.replace("jobs", "dead")
    run(f"configure {jobs.name} --dead-letter-queue {dead}")
    sent = jobs.send("job", group_id="g", deduplication_id="1" if jobs.is_fifo else None)
    jobs.receive()[0].release(error="KeyError: \x1b[2J'sku'\n\nTraceback")
    jobs.receive()[0].reject("No stock.")
    run(f"redrive {dead}")
    [copy] = jobs.receive()
    copy.delete()

    lines = run(f"history {jobs.name} {sent.id}").stdout.splitlines()
    assert [line.rpartition("  ")[2] for line in lines] == [
        "sent",
        "failed at receive 1",
        "KeyError: \\x1b[2J'sku'",
        "rejected at receive 2",
        "No stock.",
        f"dead-lettered to {dead}",
        f"redriven to {jobs.name} as {copy.id}",
        "deleted",
    ]
    assert f"sent as a copy of {sent.id}\n" in run(f"history {jobs.name} {copy.id}").stdout
    assert "Traceback" in run(f"history {jobs.name} {sent.id} --full").stdout
    told = run.json(f"history {jobs.name} {sent.id}")
    assert (told["events"][2]["failure"]["error"], told["incomplete_reason"]) == ("No stock.", None)


def test_without_an_archive_each_command_says_that_it_needs_one(run, client):
    [gone] = process(client.create_queue("plain"), 1)
    assert "needs the archive" in run.error(f"history plain {gone}", status=3)
    for command in ("replay plain", "peek plain", "export plain out.jsonl"):
        assert "has no archive" in run.error(f"{command} --since 1h")
    assert not Path("out.jsonl").exists()


def test_the_archive_is_read_by_time_and_filter(run, jobs, rowq_server):
    [old] = process(jobs, 0)
    rowq_server.advance(60)
    first, second = process(jobs, 1, 2)
    edge = jobs.get(first, include_archived=True).sent_at.isoformat()

    def found(options):
        return {each["id"] for each in run.records(f"peek {jobs.name} {options}")}

    assert found("--state archived") == found("--since 1h") == {old, first, second}
    assert (found(f"--since {edge}"), found(f"--until {edge}")) == ({first, second}, {old})
    assert found(f"--since {edge} --where n=2") == found(second) == {second}
    assert "deleted" in run(f"peek {jobs.name} {old}").stdout
    assert "such as 1h" in run.error(f"peek {jobs.name} --since yesterday", status=2)
    assert "only to the State" in run.error(f"peek {jobs.name} --since 1h --state delayed")


def test_an_export_of_the_archive_can_be_imported(run, jobs):
    process(jobs, 1, 2)
    fifo = {"group_id": "g", "deduplication_id": "large"} if jobs.is_fifo else {}
    jobs.send_payload(io.BytesIO(b'{"n": 3}'), **fifo)
    jobs.delete_many(jobs.receive())
    run(f"export {jobs.name} out.jsonl --since 1h")
    lines = [*map(json.loads, Path("out.jsonl").read_text().splitlines())][1:-1]
    assert [each["outcome"] for each in lines] == ["deleted"] * 3
    run(f"import {jobs.name} out.jsonl")
    assert sorted(each.json()["n"] for each in jobs.receive(10)) == [1, 2, 3]


def test_a_replay_sends_what_is_chosen(run, jobs):
    _, chosen = process(jobs, 1, 2)
    replay = f"replay {jobs.name} --since 1h"
    assert run(f"{replay} --dry-run").stdout == f"Would replay 2 messages to {jobs.name}.\n"
    assert run(f"{replay} --where n=2").stdout == f"Replayed 1 message to {jobs.name}.\n"
    assert [each["replay_of"] for each in run.records(f"peek {jobs.name}")] == [chosen]
    assert sorted(each["moved"] for each in run.json(f"replay {jobs.name} --status")) == [0, 1]
    assert run.json(f"redrive {jobs.name} --status") == []
    assert "--since" in run.error(f"replay {jobs.name}", status=2)


def test_a_replay_is_stopped_only_by_its_own_command(run, jobs):
    process(jobs, *range(5))
    assert "under way" in run(f"replay {jobs.name} --since 1h --rate 1 --no-wait").stdout
    run(f"redrive {jobs.name} --stop", status=3)
    assert run.json(f"replay {jobs.name} --stop --no-wait")["status"].startswith("cancel")


@pytest.mark.parametrize("less", ["off", "0", "1d"])
def test_erasing_from_the_archive_of_an_empty_queue_is_confirmed(run, client, less):
    run("create jobs --archive 30d")
    [gone] = process(jobs := client.queue("jobs"), 1)
    run("configure jobs --archive 60d")
    assert "Erase the archive" in run.error(f"configure jobs --archive {less}", status=2)
    assert jobs.get(gone, include_archived=True).state is rowq.State.ARCHIVED
    run(f"configure jobs --archive {less} --yes")


def test_deleting_a_queue_says_that_its_archive_goes_too(run):
    run("create jobs --archive 30d")
    assert "The archive of jobs will be erased too" in run.error("delete jobs", status=2)
