"""A pump deletes nothing that another holds, and hides no failure."""

from random import Random

import pytest

from rowq.engine import Engine
from rowq.pump.interfaces import NotInvoked
from rowq.pump.starter import PumpStarter
from rowq.store import StoreError
from tests.pump.lambdas import Platform, throw
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms


def reported(caplog):
    return {(each.queue, each.activity) for each in caplog.records if hasattr(each, "activity")}


@pytest.mark.parametrize("queue", ["jobs", "jobs.fifo"])
@simulated
async def test_a_message_that_another_receiver_has_taken_is_not_deleted(queue, caplog):
    platform = Platform()
    engine = platform.engine
    function = await platform.consumer(queue, takes_ms=5_000, max_concurrency=1)
    await platform.send("job", queue=queue, group_id="g")
    await pass_ms(2_500)
    [record] = function.calls[0].event["Records"]
    await engine.change_visibility(queue, [(record["receiptHandle"], 0)])
    [taken] = await engine.receive(queue, visibility_s=600)
    await pass_ms(6_000)

    assert await platform.left(queue) == 1
    assert "were not deleted" in caplog.text
    assert record["receiptHandle"] not in caplog.text
    commit = {queue: [taken.receipt_handle]}
    await engine.transact(sends={}, deletes=commit, writes=[], sender_id="test")
    assert await platform.left(queue) == 0


@pytest.mark.parametrize(
    ("method", "handle", "activity"),
    [
        ("receive", None, "receive for a consumer"),
        ("delete", None, "delete handled messages"),
        ("release", throw, "release failed messages"),
        ("next_available_ms", None, "look for a consumer's messages"),
    ],
)
@simulated
async def test_a_failure_of_storage_is_reported(method, handle, activity, caplog, monkeypatch):
    async def fail(*_, **__):
        raise StoreError("Denied.")

    platform = Platform()
    await platform.consumer("jobs", handle, attributes={"VisibilityTimeout": 1})
    monkeypatch.setattr(Engine, method, fail)
    await platform.send("job")
    await pass_ms(2_000)
    assert reported(caplog) == {("jobs", activity)}


@simulated
async def test_a_function_that_is_missing_is_reported_and_one_that_throws_is_not(caplog):
    platform = Platform()
    await platform.consumer("throwing", throw)
    (await platform.consumer("orphaned")).missing = True
    for queue in ("throwing", "orphaned"):
        await platform.send("job", queue=queue)
    await pass_ms(2_000)
    assert reported(caplog) == {("orphaned", "invoke a consumer's function")}


@simulated
async def test_a_pump_that_cannot_be_started_is_reported(caplog):
    async def refuse(start):
        raise NotInvoked("Throttled.")

    platform = Platform()
    await platform.consumer()
    await platform.send("job")
    await PumpStarter(platform.engine, refuse, Random(0)).start_for_all()
    assert reported(caplog) == {("jobs", "start a pump")}
