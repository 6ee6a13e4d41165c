"""Releases that meet a lost response, a parked row or a full response."""

import asyncio

from rowq.engine import Release, ReleaseOutcome
from rowq.engine.core.receive_request import RESPONSE_BYTES
from rowq.engine.operations.receive_cleanup import MAX_LEASED_IN_PLACE
from rowq.store import Uncertain
from tests.engine.site import Site, both_kinds
from tests.simulation.script import QUEUE, cast, row_update, simulated


@simulated
async def test_a_release_whose_response_is_lost_counts_once():
    _, actor = await cast(1)
    (sent,) = await actor.send("hello")
    for outcome in (ReleaseOutcome.RETRY, ReleaseOutcome.DEFER):
        (held,) = await actor.receive()
        call = actor.engine.release(QUEUE, [Release(held.receipt_handle, outcome, "broken")])
        async with actor.stopped(call, row_update, applied=True, error=Uncertain("lost")) as task:
            await asyncio.sleep(0)
        assert task.result() == [None]
    message = await actor.engine.get_message(QUEUE, sent.message_id)
    assert (message.receives, [each.error for each in message.failures]) == (1, ["broken"])


@both_kinds
async def test_failures_survive_parking(memory, kind):
    site = await Site(memory, kind).create()
    for number in range(MAX_LEASED_IN_PLACE + 1):
        await site.send(str(number), group=str(number))
        (parked,) = await site.receive(visibility_s=600)
    for error in ("first", "second"):
        assert await site.engine.release(
            site.name, [Release(parked.receipt_handle, error=error)]
        ) == [None]
        (parked,) = await site.receive(visibility_s=600)
    message = await site.engine.get_message(site.name, parked.message_id)
    assert [each.error for each in message.failures] == ["first", "second"]


async def test_a_page_counts_its_failures_toward_its_size(memory):
    site = await Site(memory).create()
    for _ in range(4):
        await site.send(*"0123456789")
    for _ in range(10):
        held = [each for _ in range(4) for each in await site.receive()]
        await site.engine.release(
            site.name, [Release(each.receipt_handle, error="x" * 5_000) for each in held]
        )
    page = await site.engine.peek(site.name, limit=100)
    assert page.next_token
    assert 0 < sum(len(f.error) for each in page.messages for f in each.failures) < RESPONSE_BYTES
