"""Queues with what release 0.2.0 added to the stored format."""

from random import Random
from unittest import mock

import pytest

from rowq.engine import Engine, Order, Outgoing, Status
from rowq.engine.base.clock import ManualClock
from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.operations.receive_cleanup import MAX_LEASED_IN_PLACE
from rowq.engine.queues.cleanup_requests import CleanupRequests, Need
from rowq.store.payloads import Payload, Pointer
from rowq.store.payloads.names import seal_digest
from tests.stored_data import (
    archived,
    debounced,
    declaring,
    failures,
    flooded,
    grouped,
    limited,
    posted,
    scheduled,
    topics,
)

QUEUES = [
    *archived.QUEUES,
    debounced.NAME,
    declaring.QUEUE,
    *failures.QUEUES,
    flooded.NAME,
    *grouped.QUEUES,
    limited.NAME,
    posted.NAME,
    *scheduled.QUEUES,
    *topics.QUEUES,
    "halved.fifo",
    "payloads",
    "quiet",
    "released",
    "skewed",
    "skewed.fifo",
    "strays",
]
HOUR_MS = 3_600_000
# The start of the day on which the sets are made.
UPLOADED_S = 1_798_761_600
SCHEDULED_S = 10 * 86_400
TENANTS = ["acme", "globex", "initech"]


async def fill(store, until_ms):
    """Write them in the hours before `until_ms`."""
    engine = Engine(store, clock=ManualClock(until_ms - 3 * HOUR_MS), rng=Random(2))
    await archived.fill(engine)
    await _dormant_lanes(engine)
    engine.clock.advance(until_ms - 60_000 - engine.clock.now_ms())
    await _wrong_clock(engine)
    await _half_deleted_batch(engine)
    await declaring.declare_queue(engine, "Create")
    await _row_moved_back(engine)
    await _task_with_leftovers(engine)
    await _payloads(engine)
    await debounced.fill(engine)
    await failures.fill(engine)
    await flooded.fill(engine)
    await grouped.fill(engine)
    await limited.fill(engine)
    await posted.fill(engine)
    await scheduled.fill(engine)
    await topics.fill(engine)
    requests = CleanupRequests(engine.store, engine.clock, engine.errors)
    for need in Need:
        await requests.add("released", need)
    await engine.run_maintenance()
    assert engine.errors.total == 0


async def check(engine, drain):
    assert (await engine.queue("quiet")).lanes.dormant
    assert (await engine.counts("quiet"))[:3] == (0, 0, len(TENANTS))
    requests = CleanupRequests(engine.store, engine.clock, engine.errors)
    assert {each.queue_name: each.needs for each in await requests.pending()}["released"] == list(
        Need
    )
    (task,) = await engine.moves.latest("strays", 10)
    assert (task.status, [each.messages for each in task.left]) == (Status.FAILED, [1])
    await declaring.declare_queue(engine, "Delete")
    assert await engine.list_queues(declaring.QUEUE, after="", limit=1) == []
    assert await _erase_payloads(engine, ["moved"]) == []
    with pytest.raises(InvalidParameterValue, match="erased"):
        await engine.transact(
            sends={"payloads": [_sealed("erased")]}, deletes={}, writes=[], sender_id=""
        )
    await debounced.check(engine, drain)
    await failures.check(engine, drain)
    await flooded.check(engine, drain)
    await grouped.check(engine, drain)
    await limited.check(engine, drain)
    await posted.check(engine)
    await scheduled.check(engine)
    await topics.check(engine)
    await archived.check(engine, drain)
    expected = {
        "halved.fifo": ["kept"],
        "released": ["released"],
        "skewed": ["ahead"],
        "skewed.fifo": ["ahead", "after"],
        "strays": ["stray", _pointer("moved")],
    }
    for name, bodies in expected.items():
        assert [each.body for each in await drain(engine, name)] == bodies


async def check_schedule(engine, drain):
    """Call this once the schedule is due, and after `check`."""
    assert sorted(each.body for each in await drain(engine, "quiet")) == TENANTS
    assert await _erase_payloads(engine, ["moved"]) == [_payload("moved")]


async def _send(engine, name, body, **options):
    await engine.send(name, [Outgoing(body, **options)], sender_id="maker")


async def _inspect(engine):
    await engine.maintenance.inspect_queues(engine.clock.now_ms() + 50_000)


async def _dormant_lanes(engine):
    settings = {"MaximumDelaySeconds": str(SCHEDULED_S), "MessageRetentionPeriod": "1209600"}
    await engine.create_queue("quiet", settings, {})
    for tenant in TENANTS:
        await _send(engine, "quiet", tenant, group_id=tenant, delay_s=SCHEDULED_S)
    for _ in range(12):
        engine.clock.advance(600_000)
        await _inspect(engine)


async def _wrong_clock(engine):
    """A row has been moved back, and a group's sequence numbers stay an hour ahead."""
    name = "skewed.fifo"
    await engine.create_queue(name, {"FifoQueue": "true", "DelaySeconds": "1"}, {})
    await engine.create_queue("skewed", {}, {})
    engine.clock.advance(HOUR_MS)
    await _send(engine, name, "ahead", group_id="a", deduplication_id="1")
    await _send(engine, "skewed", "ahead")
    engine.clock.advance(-HOUR_MS)
    await _send(engine, name, "after", group_id="a", deduplication_id="2")
    await _inspect(engine)
    await engine.receive(name)
    engine.clock.advance(2_000)
    (held,) = await engine.receive(name)
    await engine.change_visibility(name, [(held.receipt_handle, 0)])


async def _half_deleted_batch(engine):
    """The delete writes only the pointer, so the note for the counters is there."""
    name = "halved.fifo"
    await engine.create_queue(name, {"FifoQueue": "true"}, {})
    for body in ("deleted", "kept"):
        await _send(engine, name, body, group_id="a", deduplication_id=body)
    deleted, _ = await engine.receive(name, limit=2, visibility_s=30)
    await engine.delete(name, [deleted.receipt_handle])


async def _row_moved_back(engine):
    await engine.create_queue("released", {}, {})
    held = []
    for body in [*["crowd"] * MAX_LEASED_IN_PLACE, "released"]:
        await _send(engine, "released", body)
        held += await engine.receive("released", visibility_s=600)
    await engine.delete("released", [each.receipt_handle for each in held[:-1]])
    await engine.change_visibility("released", [(held[-1].receipt_handle, 0)])


async def _task_with_leftovers(engine):
    policy = '{"deadLetterTargetArn": "arn:aws:sqs:us-east-1:1:strays", "maxReceiveCount": 9}'
    await engine.create_queue("strays", {}, {})
    await engine.set_attributes("released", {"RedrivePolicy": policy})
    await _send(engine, "strays", "stray")
    engine.clock.advance(2_000)
    task = await engine.moves.start("strays", Order())
    await engine.moves.advance("strays", task.id, for_ms=10_000)


async def _payloads(engine):
    """One payload has been erased, and the other's message has become a dead letter."""
    policy = '{"deadLetterTargetArn": "arn:aws:sqs:us-east-1:1:strays", "maxReceiveCount": 1}'
    await engine.create_queue("payloads", {"RedrivePolicy": policy}, {})
    await engine.send("payloads", [_sealed("erased"), _sealed("moved")], sender_id="maker")
    erased, _ = await engine.receive("payloads", limit=2, visibility_s=0)
    await engine.delete("payloads", [erased.receipt_handle])
    await engine.receive("payloads")
    assert await _erase_payloads(engine, ["erased", "moved"]) == [_payload("erased")]


async def _erase_payloads(engine, seals):
    """Run a round of erasure now, and return the payloads that it erased."""
    payloads = mock.AsyncMock()
    payloads.list.return_value = [_payload(seal).key for seal in seals]
    with mock.patch("rowq.engine.erasure.service.ROUND_INTERVAL_MS", 0):
        await engine.erasure.run(engine.clock.now_ms() + 50_000, payloads)
    return [call.args[0] for call in payloads.erase.call_args_list]


def _payload(seal):
    return Payload("payloads", UPLOADED_S, 1, "0" * 64, seal_digest("payloads", seal))


def _pointer(seal):
    return Pointer("bucket", _payload(seal).key).body()


def _sealed(seal):
    return Outgoing(_pointer(seal), payload_seal=seal)
