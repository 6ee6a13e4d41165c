import json

import click
import pytest

import rowq
from rowq_cli import queues_file
from tests.rig.docs import snippets

(DOCUMENTED,) = snippets("guides/local-server.md", "toml")


def test_a_server_in_memory_starts_with_the_files_queues_and_writes_nothing(serve, tmp_path):
    (tmp_path / "queues.toml").write_text(DOCUMENTED, encoding="utf-8-sig", newline="\r\n")
    server = serve("--memory", "--queues", "queues.toml")
    with rowq.connect(server.endpoint) as client:
        names = [queue.name for queue in client.queues()]
        assert names == ["ledger.fifo", "mail", "orders", "orders-dead"]
        assert [queue.name for queue in client.queue("orders-dead").sources()] == ["orders"]
        assert client.queue("orders").attributes()["VisibilityTimeout"] == "120"
        assert client.queue("orders").tags() == {"team": "shop"}
    assert [path.name for path in tmp_path.iterdir()] == ["queues.toml"]


def test_a_changed_file_changes_the_queue_and_keeps_its_messages(serve, tmp_path):
    for lease_s in (60, 90):
        (tmp_path / "queues.toml").write_text(f"[queues.jobs]\nlease = {lease_s}")
        server = serve("--queues", "queues.toml")
        with rowq.connect(server.endpoint) as client:
            client.queue("jobs").send("kept")
            found = client.queue("jobs").attributes()
        server.stop()
    assert (found["VisibilityTimeout"], found["ApproximateNumberOfMessages"]) == ("90", "2")


def test_a_file_that_gives_no_max_receives_leaves_it_as_it_is(serve, tmp_path):
    counts = []
    for extra in ("", "max-receives = 8", ""):
        (tmp_path / "queues.toml").write_text(f"[queues.jobs]\ndead-letter-queue = 'dead'\n{extra}")
        server = serve("--queues", "queues.toml")
        with rowq.connect(server.endpoint) as client:
            policy = json.loads(client.queue("jobs").attributes()["RedrivePolicy"])
        counts.append(policy["maxReceiveCount"])
        server.stop()
    assert counts == [5, 8, 8]


def test_the_files_dead_letter_queue_has_its_arn_in_the_callers_region(serve, tmp_path):
    (tmp_path / "queues.toml").write_text("[queues.jobs]\ndead-letter-queue = 'dead'")
    server = serve("--memory", "--queues", "queues.toml")
    with rowq.connect(server.endpoint, region="eu-west-1") as client:
        policy = json.loads(client.queue("jobs").attributes()["RedrivePolicy"])
        arn = client.queue("dead").attributes()["QueueArn"]
    assert policy["deadLetterTargetArn"] == arn == "arn:aws:sqs:eu-west-1:000000000000:dead"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[queues.jobs]\nlease = 2m", "line 2"),
        ("[jobs]", r"\[queues.NAME\]"),
        ("[queues.jobs.fifo]", "in quotes"),
        ("[queues.jobs]\nmax_delay = '1d'", "nearest is max-delay"),
        ("[queues.jobs]\nlease = '13h'", "queue jobs: lease, in seconds"),
        ("[queues.jobs]\npriority-levels = 2.5", "not a valid integer"),
        ("[queues.'a.fifo']\ncontent-deduplication = ''", "empty"),
        ("[queues.jobs]\nmax-receives = 3", "needs a dead-letter-queue"),
        ("[queues.jobs]\ndead-letter-queue = 'dead.fifo'", "or neither"),
        ("[queues.jobs]\ndead-letter-queue = 'jobs'", "its own dead-letter queue"),
        pytest.param("a = " + "[" * 2_000, "nested too deeply", id="deep arrays"),
        pytest.param("[queues.jobs.tags" + ".a" * 2_000 + "]", "nested too deeply", id="deep keys"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    (path := tmp_path / "queues.toml").write_text(text)
    with pytest.raises(click.ClickException, match=cause):
        queues_file.read(path)
