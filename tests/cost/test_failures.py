"""A recorded failure keeps to its budget, and a queue that reports none pays nothing."""

from unittest import mock

from benchmarks import failures
from rowq.engine import Order
from rowq.store.sqlite import SqliteStore
from tests.engine.site import SECOND, Site, both_kinds


def test_a_recorded_failure_costs_no_more_than_its_budget():
    for figure in failures.run():
        assert 1 <= figure.value <= failures.BUDGET, figure


@both_kinds
async def test_expired_leases_are_shown_without_reading_or_storing_anything(kind):
    site = await Site(SqliteStore(None), kind).create(max_receives=1)
    (sent,) = await site.send("poison")
    with mock.patch("rowq.engine.failures.listing.read_reports", side_effect=AssertionError):
        await site.receive(visibility_s=0)
        assert len((await site.engine.get_message(site.name, sent.message_id)).failures) == 1
        await site.receive()
        (letter,) = (await site.engine.peek(f"dead{kind}")).messages
        assert len(letter.failures) == 1
        site.clock.advance(2 * SECOND)
        task = await site.engine.moves.start(f"dead{kind}", Order())
        await site.engine.moves.advance(f"dead{kind}", task.id, for_ms=SECOND)
        (back,) = (await site.engine.peek(site.name)).messages
    assert back.failures == []
    await site.store.close()
