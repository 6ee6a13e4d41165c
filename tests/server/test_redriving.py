import asyncio
import signal

import pytest

from rowq.engine import Engine, Kind, Order, Outgoing
from rowq.engine.timeline import counts
from rowq.store.sqlite import SqliteStore
from rowq_server.move_runner import MoveRunner
from tests.behaviour.clients import Fifo, connect, in_order, redrive_policy
from tests.behaviour.harness import wait_until
from tests.engine.site import Site

SENT = [f"a{number:02}" for number in range(60)]


def queues(server):
    """A FIFO queue and its dead-letter queue."""
    sqs = connect(server.endpoint)

    def create(name, **attributes):
        attributes |= {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
        return Fifo(sqs, sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"])

    dead = create("dead.fifo")
    return create("jobs.fifo", RedrivePolicy=redrive_policy(dead)), dead


def task(dead):
    return dead.sqs.list_message_move_tasks(SourceArn=dead.arn)["Results"][0]


async def test_a_move_task_runs_and_is_resumed_after_a_kill(serve, tmp_path):
    folder = tmp_path / "data"
    server = serve("--data", str(folder))
    jobs, dead = queues(server)
    jobs.send_all(SENT)
    jobs.fail_all()
    dead.sqs.start_message_move_task(SourceArn=dead.arn, MaxNumberOfMessagesPerSecond=25)
    wait_until(lambda: task(dead)["ApproximateNumberOfMessagesMoved"])
    server.stop(signal.SIGKILL)

    store = SqliteStore(folder)
    assert await Engine(store).moves.under_way(), "the kill came too late to show anything"
    await store.close()

    jobs, dead = queues(serve("--data", str(folder)))
    wait_until(lambda: task(dead)["Status"] == "COMPLETED")
    assert task(dead)["ApproximateNumberOfMessagesMoved"] == len(SENT)
    assert (in_order(jobs.drain()), dead.counts()) == (SENT, (0, 0, 0))


async def test_an_unexpected_error_is_reported_and_does_not_end_a_task(caplog):
    site = await Site(SqliteStore(None)).create(max_receives=1)
    await site.send("dead letter")
    for _ in range(2):
        await site.receive(visibility_s=0)
    started = await site.engine.moves.start("dead", Order())
    read = site.store.range

    async def fail_once(*arguments, **options):
        site.store.range = read
        raise RuntimeError("Unexpected.")

    site.store.range = fail_once
    runner = MoveRunner(site.engine)
    await runner.run(started)
    for _ in range(100):
        await asyncio.sleep(0)
    await runner.stop()
    assert await site.drain() == ["dead letter"]
    assert "Could not advance a move task (queue dead)" in caplog.text
    await site.store.close()


async def test_a_crash_just_after_a_task_leaves_the_counts_right(monkeypatch):
    # Only a queue that is too long to read is counted from the counters.
    monkeypatch.setattr(counts, "EXACT_ROWS", 1)
    monkeypatch.setattr(counts, "LEAST_ROWS_A_LANE", 1)
    store = SqliteStore(None)
    engine = Engine(store)
    for name in ("from", "to"):
        await engine.create_queue(name, {}, {})
    for _ in range(30):
        await engine.send("from", [Outgoing("job")] * 10, sender_id="me")
    await engine.run_maintenance()
    runner = MoveRunner(engine)
    await runner.run(await engine.moves.start("from", Order(destination="to", kind=Kind.MOVE)))
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
    assert (await Engine(store).counts("to")).visible == pytest.approx(300, abs=100)
    await store.close()
