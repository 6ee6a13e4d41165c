"""A file of queues expires no message unless it is forced to."""

import asyncio
import json

import click
import pytest

import rowq
from rowq.engine import Engine, Outgoing
from rowq.engine.base.clock import ManualClock
from rowq.store.sqlite import SqliteStore
from rowq_cli import queues_file
from rowq_server import backends

FIFO = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}


@pytest.fixture
def engine(open_store, clock):
    return Engine(open_store(), clock=clock)


@pytest.fixture
def declare(engine, tmp_path):
    async def apply(name, retention):
        (path := tmp_path / "queues.toml").write_text(
            f"[queues.first]\n[queues.'{name}']\nretention = '{retention}'"
        )
        backend = backends.Backend(engine.store, "", None, None)
        await queues_file.declare(engine, backend, queues_file.read(path))
        return (await engine.queue(name)).attributes["MessageRetentionPeriod"]

    return apply


async def queue_with_a_message(engine, name, settings=None, **options):
    await engine.create_queue(name, (FIFO if name.endswith(".fifo") else {}) | (settings or {}), {})
    await engine.send(name, [Outgoing("kept", group_id="g", **options)], sender_id="test")


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
@pytest.mark.parametrize("settings", [{}, {"DelaySeconds": "900"}], ids=json.dumps)
async def test_it_is_refused_only_while_a_message_would_expire(
    engine, clock, declare, name, settings
):
    await queue_with_a_message(engine, name, settings)
    clock.advance(300_000)
    with pytest.raises(click.ClickException, match=f"{name}: A retention of 4m would expire"):
        await declare(name, "4m")
    assert await engine.list_queues("", after="", limit=10) == [name]
    assert await declare(name, "6m") == "360"
    assert sum((await engine.counts(name))[:3]) == 1


@pytest.mark.parametrize(("less", "less_s"), [("off", 0), ("1h", 3_600)])
async def test_a_shorter_archive_needs_force(engine, tmp_path, less, less_s):
    async def declare(line, force=False):
        (path := tmp_path / "queues.toml").write_text(f"[queues.jobs]\n{line}")
        backend = backends.Backend(engine.store, "", None, None)
        await queues_file.declare(engine, backend, queues_file.read(path, force=force))
        return (await engine.queue("jobs")).archive_s

    assert await declare("archive = '1d'") == 86_400
    with pytest.raises(click.ClickException, match="erase messages from its archive"):
        await declare(f"archive = '{less}'")
    assert await declare("") == 86_400
    assert await declare(f"archive = '{less}'", force=True) == less_s


async def test_a_scheduled_message_has_not_begun_to_age(engine, clock, declare):
    await queue_with_a_message(engine, "jobs", {"MaximumDelaySeconds": "86400"}, delay_s=7_200)
    clock.advance(3_600_000)
    assert await declare("jobs", "1m") == "60"
    assert (await engine.counts("jobs")).delayed == 1


def test_the_server_declines_to_start_unless_it_is_forced(serve, startup_error, clock, tmp_path):
    async def send_an_hour_ago():
        store = SqliteStore(tmp_path / ".rowq")
        earlier = Engine(store, clock=ManualClock(clock.now_ms() - 3_600_000))
        await queue_with_a_message(earlier, "jobs")
        await store.close()

    asyncio.run(send_an_hour_ago())
    (tmp_path / "queues.toml").write_text("[queues.jobs]\nretention = '10m'")
    assert "add --force" in startup_error("--queues", "queues.toml")
    with rowq.connect(serve("--queues", "queues.toml", "--force").endpoint) as client:
        assert list(client.queue("jobs").peek()) == []
