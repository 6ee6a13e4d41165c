import json
import subprocess
import sys
from unittest.mock import Mock

import click
import pytest
from click.shell_completion import ShellComplete

from rowq_cli.main import main
from rowq_cli.times import DURATION, format_duration


@pytest.mark.parametrize(
    ("text", "duration_s"),
    [("90s", 90), ("15m", 900), ("3d", 259_200), ("1h30m", 5_400), ("1.1h", 3_960), ("45", 45)],
)
def test_durations_are_read_as_people_write_them(text, duration_s):
    assert DURATION(text) == DURATION(format_duration(duration_s, units=4)) == duration_s


@pytest.mark.parametrize("text", ["", "m", "-5s", "5x", "1h30", "500ms", "3M", "1,5h"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(click.BadParameter, match="such as 90s"):
        DURATION(text)


def test_create_wires_a_dead_letter_queue_and_can_be_repeated(run, client):
    line = "create jobs --lease 2m --backoff 5s,10m --dead-letter-queue dead --tag team=shop"
    assert run(line).stdout == run(line).stdout == f"{client.queue('jobs').url()}\n"
    shown = run.json("show jobs")
    assert shown["attributes"]["VisibilityTimeout"] == "120"
    assert (shown["dead_letter_queue"], shown["tags"]) == ("dead", {"team": "shop"})
    assert client.queue("dead").attributes()["MessageRetentionPeriod"] == "1209600"
    assert "5s,10m,2" in run("show jobs").stdout


@pytest.mark.parametrize("command", ["create new", "configure jobs"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--retention 30d", "retention"),
        ("--retention 30s", "from 60"),
        pytest.param(f"--set MessageRetentionPeriod={'9' * 5_000}", "from 60", id="digits"),
        ("--delay 1h", "from 0 to 900"),
        ("--starvation 1m", "no PriorityLevels"),
        ("--lease 1m --dead-letter-queue ''", "is empty"),
    ],
)
def test_a_bad_setting_is_named_and_creates_nothing(run, client, command, options, cause):
    client.create_queue("jobs").send("job")
    assert cause in run.error(f"{command} --dead-letter-queue dead {options}", 2)
    assert [queue.name for queue in client.queues()] == ["jobs"]


def test_a_new_queue_is_not_created_as_its_own_dead_letter_queue(run):
    assert "another name" in run.error("create jobs --dead-letter-queue jobs", 2)
    assert run.json("queues") == []


def test_a_setting_is_judged_beside_those_that_the_queue_has(run):
    run("create jobs --max-delay 1d")
    run("configure jobs --delay 1h")
    assert "from 0 to 900" in run.error("configure jobs --max-delay off", 2)


def test_configure_changes_only_what_is_named(run, client):
    run("create jobs --dead-letter-queue dead --max-receives 3 --backoff 1s,1m --tag a=1")
    run("configure jobs --max-receives 7 --backoff off --untag a --tag b=2")
    jobs = client.queue("jobs")
    policy = json.loads(jobs.attributes()["RedrivePolicy"])
    assert (policy["deadLetterTargetArn"][-5:], policy["maxReceiveCount"]) == (":dead", 7)
    assert ("RetryBackoff" in jobs.attributes(), jobs.tags()) == (False, {"b": "2"})
    run("configure jobs --dead-letter-queue off")
    assert "RedrivePolicy" not in jobs.attributes()


def test_queues_gives_counts_ages_and_pauses(run, client, rowq_server):
    jobs = client.create_queue("jobs")
    jobs.send_many(["a", "b", "c"])
    jobs.send("later", delay=900)
    jobs.receive(lease=900)
    rowq_server.advance(125)
    run("pause jobs")
    assert run("queues").stdout.splitlines()[1].split() == ["jobs", "2", "1", "1", "2m5s", "paused"]
    run("resume jobs")
    (summary,) = run.json("queues jo")
    assert (summary["oldest_age_seconds"], summary["paused"]) == (125, False)
    assert run.json("watch --times 1")["queues"] == [summary]


@pytest.mark.parametrize(
    "line", ["purge jobs", "delete jobs", "cancel jobs {}", "configure jobs --retention 1m"]
)
def test_nothing_is_destroyed_without_a_yes(line, run, client, rowq_server, request):
    jobs = client.create_queue("jobs")
    line = line.format(jobs.send("precious").id)
    rowq_server.advance(120)
    assert "--yes" in run.error(line, 2, stdin="y\n")
    request.getfixturevalue("at_a_terminal")
    run(line, 1, stdin="\n")
    assert [message.body for message in jobs.peek()] == ["precious"]
    run(line, stdin="y\n")
    assert [message for queue in client.queues() for message in queue.peek()] == []


def test_idle_expiry_needs_a_yes_if_the_queue_holds_messages(run, client, request):
    jobs = client.create_queue("jobs")
    jobs.send("precious")
    for options in ("--idle-expiry 1h", "--set IdleExpirySeconds=3600"):
        assert "unused for 1h" in run.error(f"configure jobs {options} --dead-letter-queue dead", 2)
    request.getfixturevalue("at_a_terminal")
    run("configure jobs --idle-expiry 1h", 1, stdin="\n")
    assert "IdleExpirySeconds" not in jobs.attributes()
    assert list(client.queues()) == [jobs]
    run("configure jobs --idle-expiry 1h", stdin="y\n")
    assert jobs.attributes()["IdleExpirySeconds"] == "3600"


def test_idle_expiry_needs_no_yes_unless_messages_could_go_sooner(run, client):
    jobs = client.create_queue("jobs")
    run("configure jobs --idle-expiry 1h")
    jobs.send("precious")
    run("configure jobs --idle-expiry 1h")
    run("configure jobs --idle-expiry 2h")
    assert "--yes" in run.error("configure jobs --idle-expiry 1h", 2)
    run("configure jobs --idle-expiry 1h --yes")
    run("configure jobs --idle-expiry off")


def test_ctrl_c_has_its_own_status_at_a_question_and_in_a_rotation(run, at_a_terminal, monkeypatch):
    run("create jobs")
    monkeypatch.setattr("click.confirm", Mock(side_effect=click.Abort))
    monkeypatch.setattr(
        "rowq.client.admin_key.AdminKeyRotation", Mock(side_effect=KeyboardInterrupt)
    )
    for line in ("purge jobs", "keys rotate-admin --stack rowq"):
        assert "Interrupted" in run.error(line, 130)


def test_a_missing_queue_has_its_own_status(run):
    assert "nope does not exist" in run.error("show nope", 3)


def test_queues_are_completed_by_name(run, client):
    for name in ("jobs", "jobs-dead", "mail"):
        client.create_queue(name)
    completions = ShellComplete(main, {}, "rowq", "").get_completions(["peek"], "jo")
    assert [each.value for each in completions] == ["jobs", "jobs-dead"]
    assert "_ROWQ_COMPLETE" in run("completion zsh").stdout


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rowq_cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"botocore", "rich", "rowq.engine", "httptools"}
    assert all(f"  {name} " in done.stdout for name in main.commands)


def test_a_command_that_is_suggested_calls_the_same_service(run):
    run("create jobs")
    for line in ("pause jobs", "show jobs"):
        assert "`rowq resume jobs --stack prod`" in run(f"{line} --stack prod").output
