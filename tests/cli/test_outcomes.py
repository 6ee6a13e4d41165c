"""A command says when the service did less than was asked."""

import pytest

import rowq
from rowq_cli import message_view

both_kinds = pytest.mark.parametrize("suffix", ["", ".fifo"])


@both_kinds
def test_a_send_that_was_dropped_as_a_duplicate_says_so(run, client, suffix):
    client.create_queue(f"jobs{suffix}", DeduplicationWindowSeconds=300)
    send = f"send jobs{suffix} hello --group g --deduplication-id same"
    first, second = run(send), run(send)
    assert (first.stderr, second.stdout) == ("", first.stdout)
    assert "dropped it as a duplicate" in second.stderr
    assert run.json(send)["duplicate"] is True
    assert run.json(f"{send}-not")["duplicate"] is False


def test_a_send_that_had_to_be_repeated_is_no_duplicate(run, client, monkeypatch):
    jobs, call = client.create_queue("jobs.fifo"), client.transport.call
    monkeypatch.setattr(
        client.transport, "call", lambda *request: call(*request) and call(*request)
    )
    assert run.json("send jobs.fifo hello --group g")["duplicate"] is False
    assert jobs.counts() == (1, 0, 0)


@both_kinds
def test_receive_does_not_delete_what_another_has_received_since(
    run, client, rowq_server, monkeypatch, suffix
):
    jobs = client.create_queue(f"jobs{suffix}")
    run(f"send {jobs.name} hello --group g")

    def slow_pipe(*_, **__):
        rowq_server.advance(31)
        assert jobs.receive()

    monkeypatch.setattr(message_view, "show", slow_pipe)
    assert "lease ended, so it was kept" in run.error(f"receive {jobs.name} --delete")
    assert jobs.counts() == (0, 1, 0)


@both_kinds
def test_a_redrive_says_how_many_it_left_and_why(run, client, suffix):
    dead = f"dead{suffix}"
    for name, count in ((f"gone{suffix}", 2), (f"jobs{suffix}", 3)):
        run(f"create {name} --dead-letter-queue {dead} --max-receives 1")
        queue = client.queue(name)
        ids = [f"{name}{n}" if suffix else None for n in range(count)]
        queue.send_many(rowq.Outgoing("x", group_id="g", deduplication_id=each) for each in ids)
        queue.release_many(queue.receive(10))
        assert queue.receive() == []
    client.queue(f"gone{suffix}").delete()
    run(f"send {dead} stray --group g")
    result = run(f"redrive {dead}", 1)
    assert result.stdout == f"Moved 3 messages back. {dead} holds 3.\n"
    for text in (result.stderr, run(f"redrive {dead} --status").stdout):
        assert f"Left 2 messages from the deleted queue gone{suffix}." in text
        assert "Left 1 message sent here directly" in text
    left = run.json(f"redrive {dead}", 1)["left"]
    assert {each["queue"]: each["messages"] for each in left} == {f"gone{suffix}": 2, None: 1}


def test_a_dry_run_says_what_it_would_leave_and_how_to_list_it(run, client):
    run("create jobs --dead-letter-queue dead")
    stray = client.queue("dead").send("a stray")
    said = run("redrive dead --dry-run").stderr
    assert "Would leave 1 message sent here directly" in said
    assert "failed" not in said
    assert stray.id in run(said.split("`")[1].removeprefix("rowq ")).stdout


def test_the_list_of_redrives_marks_a_dry_run(run, client):
    run("create jobs --dead-letter-queue dead")
    client.queue("dead").send_many(["a", "b"])
    run("redrive dead --to jobs --dry-run")
    assert "completed (dry run) 2 2" in " ".join(run("redrive dead --status").stdout.split())
