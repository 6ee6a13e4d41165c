import asyncio
from unittest import mock

import pytest

from rowq.engine.core.transaction import Transaction
from rowq.engine.operations.send import send_valid
from rowq.engine.topics.numbering import Numbering
from rowq.engine.topics.repository import TopicRepository
from tests.simulation import topics

SEEDS = 12
SEEDS_PER_MUTANT = 60
PUBLISH = "rowq.engine.topics.publish"


async def _claiming_first(context, topic, messages, read=Numbering.read):
    numbering, transaction = await read(context, topic, messages), Transaction(context)
    numbering.record(transaction, range(len(messages)), reached="")
    await transaction.commit()
    numbering.record = mock.Mock()
    return numbering


async def _sending_at_once(transaction, *arguments):
    await send_valid(*arguments)


def _sending_in_the_background(*arguments):
    sending = asyncio.ensure_future(send_valid(*arguments))
    sending.add_done_callback(lambda task: task.cancelled() or task.exception())
    return asyncio.sleep(0)


_NO_WAIT = mock.patch.object(TopicRepository, "await_propagation", mock.AsyncMock())
# For each safeguard, the check that must fail without it, and the patch that takes it away.
MUTANTS = {
    "a publish returns before its copies are stored": (
        "lost_copy",
        mock.patch(f"{PUBLISH}.send_valid", _sending_in_the_background),
    ),
    "an id is claimed before its copies are stored": (
        "lost_copy",
        mock.patch.object(Numbering, "read", _claiming_first),
    ),
    "a new subscription does not wait for the caches": ("lost_copy", _NO_WAIT),
    "a narrower filter does not wait for the caches": ("unwanted_copy", _NO_WAIT),
    "a transaction's copies are sent outside it": (
        "torn_transaction",
        mock.patch(f"{PUBLISH}.append_valid", _sending_at_once),
    ),
    "a retry is not recognised": ("fifo_disorder", mock.patch.object(Numbering, "record")),
    "each queue's copies are stored separately": (
        "different_orders",
        mock.patch(f"{PUBLISH}.append_valid", _sending_at_once),
    ),
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_publish_reaches_every_matching_subscription(seed):
    run = topics.simulate(seed)
    assert topics.breaches(run) == []
    assert any(each.succeeded for each in run.published)


@pytest.mark.parametrize("seed", range(1, SEEDS, 2))
def test_a_fifo_publish_that_needs_several_transactions_reaches_each_queue_once(seed):
    with mock.patch(f"{PUBLISH}.MAX_WRITES", 7):
        run = topics.simulate(seed)
    # A publisher that gives up between two transactions leaves its message in only some queues.
    assert set(dict(topics.breaches(run))) <= {"different_orders"}
    assert any(each.succeeded and not each.in_transaction for each in run.published)


@pytest.mark.parametrize("name", MUTANTS)
def test_without_a_safeguard_its_check_fails(name):
    check, patch = MUTANTS[name]
    with patch:
        runs = map(topics.simulate, range(SEEDS_PER_MUTANT))
        assert any(check in dict(topics.breaches(run)) for run in runs)
