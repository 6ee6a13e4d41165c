"""From a handler's exception to a replay, with the library and the commands, on each store."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

import rowq
from rowq_cli.main import main


@pytest.fixture
def run(server):
    def run(*arguments):
        settings = {"ROWQ_ENDPOINT_URL": server.endpoint, "ROWQ_KEY": "local:local"}
        result = CliRunner().invoke(main, [*arguments, "--json"], env=settings)
        assert result.exit_code == 0, result.output
        server.advance(2)
        return json.loads(result.stdout)

    return run


def broken(message):
    if message.body == "early":
        raise rowq.Defer(600)
    if message.body == "spam":
        raise rowq.Reject("Not wanted.")
    raise ValueError(f"{message.body} has no address")


@pytest.mark.parametrize("suffix", ["", ".fifo"])
def test_a_failure_is_explained_redriven_by_cause_and_replayed(server, run, suffix):
    name, dead = f"jobs{suffix}", f"dead{suffix}"
    run("create", name, "--archive", "1d", "--dead-letter-queue", dead, "--max-receives", "1")
    with rowq.connect(server.endpoint, key="local:local") as client:
        jobs, ids = client.queue(name), {}
        for body in ("order-17", "order-23", "spam", "early"):
            fifo = {"group_id": body, "deduplication_id": body} if suffix else {}
            ids[body] = jobs.send(body, **fifo).id
        rowq.Worker(broken, jobs, retry_delay=0).drain()
        assert jobs.get(ids["early"]).receive_count == 0

        causes = run("peek", dead, "--summary")["causes"]
        assert [*causes.values()] == [2, 1]
        run("redrive", dead, "--cause", next(iter(causes)), "--no-wait")
        done = []
        rowq.Worker(done.append, jobs).drain()
        assert sorted(each.body for each in done) == ["order-17", "order-23"]

        start = datetime.fromtimestamp(0, UTC).isoformat()
        run("replay", name, "--since", start, "--error", "no address", "--no-wait")
        assert {each.replay_of for each in jobs.receive(10)} == {ids["order-17"], ids["order-23"]}

    events = run("history", name, ids["order-17"])["events"]
    story = ["sent", "failed", "dead_lettered", "redriven", "deleted", "replayed"]
    assert [each["type"] for each in events] == story
    assert events[1]["failure"]["error"].startswith("ValueError: order-17 has no address")
