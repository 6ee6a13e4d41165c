"""From dead letters to their causes, and back to the queue."""

import json
import shlex
import subprocess

import pytest

import rowq

ERRORS = [
    lambda n: KeyError("BR"),
    lambda n: TimeoutError(f"Order {n} took {n * 7} ms at 10.0.3.{n % 250}:5432"),
    lambda n: f"No such customer: cus_{n}x",
]
CAUSES = [
    "KeyError: 'BR'",
    "TimeoutError: Order <*> took <*> ms at <*>",
    "No such customer: cus_<*>",
]


@pytest.fixture
def kill(run, client):
    """Make one dead letter for each error. Its body is `{"n": N, "half": N % 2}`."""

    def kill(errors, suffix=""):
        run(f"create jobs{suffix} --dead-letter-queue dead{suffix} --max-receives 1")
        jobs = client.queue(f"jobs{suffix}")
        jobs.send_many(
            rowq.Outgoing(
                json.dumps({"n": n, "half": n % 2}),
                **dict.fromkeys(["group_id", "deduplication_id"] if suffix else [], str(n)),
            )
            for n in range(len(errors))
        )
        for message in list(jobs.messages(wait=0, batch=10)):
            message.reject(errors[message.json()["n"]])
        return jobs

    return kill


def numbers(queue):
    return sorted(message.json()["n"] for message in queue.peek())


def commands(summary):
    """Each suggested command, as a real shell reads it."""
    lines = [line for line in summary.split("\n") if line.startswith("  rowq redrive")]
    printed = [subprocess.check_output(["sh", "-c", f"printf '%s\\0' {line}"]) for line in lines]
    return [shlex.join(words.decode().split("\0")[1:-1]) for words in printed]


@pytest.mark.parametrize("suffix", ["", ".fifo"])
def test_a_summary_gives_each_cause_and_the_command_that_redrives_it(run, kill, suffix):
    kinds = [0, 1, 0, 2, 0, 1] * 5
    jobs = kill([ERRORS[kind](n) for n, kind in enumerate(kinds)], suffix)
    causes = run.json(f"peek dead{suffix} --summary")["causes"]
    assert list(causes.items()) == list(zip(CAUSES, [15, 10, 5], strict=True))
    summary = run(f"peek dead{suffix} --summary").stdout
    assert summary.startswith("15 messages (50%)  KeyError: 'BR'\n")
    for last, command in enumerate(commands(summary)):
        run(command)
        assert numbers(jobs) == [n for n, kind in enumerate(kinds) if kind <= last]
    assert last == 2


@pytest.mark.parametrize(
    "selection",
    ["--where half=1", '--filter \'{"body": {"half": [1]},\n"cause": [{"exists": true}]}\''],
)
def test_a_suggested_redrive_moves_only_what_was_summarised(run, kill, selection):
    jobs = kill(["a", "a", "b", "b"])
    run(commands(run(f"peek dead --summary {selection}").stdout)[0])
    assert numbers(jobs) == [1]


@pytest.mark.parametrize(
    "error",
    ["\x1b]0;title\x07\x9b\u202e", 'it\'s $(echo no) `echo no` "!" \\', "it's", "--stop", "é*"],
)
def test_an_errors_text_drives_neither_the_terminal_nor_the_shell(run, client, kill, error):
    jobs = kill([error, error, "another"])
    letter = next(each for each in client.queue("dead").peek() if each.json()["n"] == 0)
    for line in ["peek dead", f"peek dead {letter.id}", "peek dead --json", "export dead -"]:
        assert run(line).output.replace("\n", "").isprintable()
    summary = run("peek dead --summary").output
    assert summary.replace("\n", "").isprintable()
    run(commands(summary)[0])
    assert numbers(jobs) == [0, 1]


def test_a_summary_accounts_for_every_message(run, client, kill):
    kill([f"No {letter}" for letter in "abcdefghijklmnopqrstuvw"])
    client.queue("dead").send_many(["stray"] * 2)
    assert run.json("peek dead --summary")["other_causes"] == {"values": 3, "messages": 3}
    assert "3 messages (12%)  3 other causes\n2 messages (8%)  no recorded failure\n" in (
        run("peek dead --summary").stdout
    )


def test_a_queue_that_is_still_retrying_has_causes_and_nothing_to_redrive(run, client):
    jobs = client.create_queue("jobs")
    jobs.send("job")
    jobs.receive()[0].release(error="first")
    jobs.receive()[0].release(60, error="second")
    output = run("peek jobs --summary").output
    assert output.startswith("1 message (100%)  second\n")
    assert "redrive" not in output


@pytest.mark.parametrize(
    ("options", "selected"),
    [
        ("--error timed", [0, 1]),
        ("--error 'in connect'", [0]),
        ("--error '*'", [2]),
        ("--error '\\*'", [2]),
        ("--error timed --where half=1", [1]),
        ("--cause other --cause 'timed out'", [0, 1, 3]),
        ("--cause timed", []),
    ],
)
def test_messages_are_selected_by_their_last_error(run, kill, options, selected):
    jobs = kill(["timed out\n\n  in connect", "timed out", "a \\* b", "other"])
    for found in (
        run.records(f"peek dead {options}"),
        run.records(f"export dead - {options}")[1:-1],
    ):
        assert sorted(json.loads(each["body"])["n"] for each in found) == selected
    run(f"redrive dead {options}")
    assert numbers(jobs) == selected


def test_a_selection_that_could_mislead_is_refused(run, kill):
    kill(["a"])
    assert "--error is empty" in run.error("redrive dead --error ''", 2)
    assert "--cause or --filter, not both" in run.error("redrive dead --cause a --filter {}", 2)


def test_a_list_shows_the_last_error_and_one_message_shows_every_failure(run, client):
    run("create jobs --dead-letter-queue dead")
    jobs = client.queue("jobs")
    sent = jobs.send("job")
    for _ in range(2):
        jobs.receive()[0].release(error="Busy\n\nin call")
    jobs.receive()[0].reject("Broken\n\nin parse")
    assert run("peek dead").stdout.endswith("\n  job\n  last error: Broken\n\n")
    for line in (f"peek dead {sent.id}", "peek dead --full", "receive dead"):
        lines = [each.split(" ago: ")[-1].strip() for each in run(line).stdout.splitlines()[2:]]
        assert lines == ["Busy", "", "in call", "the same error", "Broken", "", "in parse", ""]
    assert "  receive 3 rejected " in run(f"peek dead {sent.id}").stdout


def test_an_export_has_the_failures_and_can_be_imported(run, client, kill):
    jobs = kill(["No order 17"])
    [failure] = run.records("export dead -")[1]["failures"]
    assert failure.pop("failed_at").endswith("Z")
    assert failure == {
        "receive_count": 1,
        "type": "reject",
        "error": "No order 17",
        "cause": "No order <*>",
    }
    run("export dead dead.jsonl")
    run("import jobs dead.jsonl")
    assert [each.failures for each in jobs.peek()] == [[]]
