"""Setting a queue's limits, and seeing that they hold it back."""

import json

import pytest

from rowq_cli import queues_file


@pytest.mark.parametrize(
    ("written", "shown", "stored"),
    [
        ("14/s", "14/s", {"limit": 14, "periodSeconds": 1}),
        ("100/60s,20", "100/m,20", {"limit": 100, "periodSeconds": 60, "burst": 20}),
        ("3/1h30m", "3/1h30m", {"limit": 3, "periodSeconds": 5_400}),
    ],
)
def test_a_rate_is_written_as_people_say_it(run, written, shown, stored):
    run(f"create jobs --rate-limit {written}")
    assert json.loads(run.json("show jobs")["attributes"]["RateLimit"]) == stored
    assert shown in run("show jobs").stdout.split()
    run("configure jobs --rate-limit off")
    assert "RateLimit" not in run.json("show jobs")["attributes"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [("14", "such as 14/s"), ("14/x", "not a duration"), ("0/s", "at least 1"), ("5001/s", "5000")],
)
def test_a_rate_that_cannot_work_is_refused(run, written, cause):
    assert cause in run.error(f"create jobs --rate-limit {written}", status=2)


def test_show_names_the_limit_that_holds_the_queue_back(run, client):
    run("create jobs --rate-limit 100/s --max-in-flight 1")
    queue = client.queue("jobs")
    queue.send_many(["a", "b"])
    assert "held back" not in run("show jobs").stdout
    queue.receive(wait=0)
    assert "held back by max-in-flight" in " ".join(run("show jobs").stdout.split())
    assert run.json("show jobs")["held_back_by"] == ["MaxInFlight"]


def test_a_queues_file_sets_both(tmp_path):
    path = tmp_path / "queues.toml"
    path.write_text('[queues.jobs]\nrate-limit = "14/s"\nmax-in-flight = 20')
    attributes = queues_file.read(path)["jobs"].attributes
    assert json.loads(attributes["RateLimit"]) == {"limit": 14, "periodSeconds": 1}
    assert attributes["MaxInFlight"] == "20"


def test_a_queues_file_sets_group_limits_and_debounce(tmp_path):
    path = tmp_path / "queues.toml"
    path.write_text('[queues.jobs]\ngroup-max-in-flight = 2\ndeduplication-mode = "replace"')
    attributes = queues_file.read(path)["jobs"].attributes
    assert (attributes["GroupMaxInFlight"], attributes["DeduplicationMode"]) == ("2", "replace")
