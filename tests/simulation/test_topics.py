import asyncio
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import pytest

from rowq.engine.base.concurrency import gather_all
from rowq.engine.operations.send import send_valid
from rowq.engine.topics.notification import Notification
from rowq.engine.topics.numbering import identify
from rowq.engine.topics.repository import TopicRepository
from rowq.store import ConditionFailed
from tests.simulation import topics

SEEDS = 12
SEEDS_PER_MUTANT = 60
PUBLISH = "rowq.engine.topics.publish"


async def _claiming_first(context, topic, messages):
    results, claims = await identify(context, topic, messages)
    with suppress(ConditionFailed):
        await gather_all([context.store.write(each) for each in claims.values()])
    return results, {}


async def _sending_at_once(transaction, *arguments):
    await send_valid(*arguments)


def _sending_in_the_background(*arguments):
    sending = asyncio.ensure_future(send_valid(*arguments))
    sending.add_done_callback(lambda task: task.cancelled() or task.exception())
    return asyncio.sleep(0)


def _with_a_new_id(self, subscription, queue, copy_for=Notification.copy_for):
    return replace(copy_for(self, subscription, queue), deduplication_scope=self._sent.message_id)


_NO_WAIT = mock.patch.object(TopicRepository, "await_propagation", mock.AsyncMock())
# For each safeguard, the check that must fail without it, and the patch that takes it away.
MUTANTS = {
    "a publish returns before its copies are stored": (
        "lost_copy",
        mock.patch(f"{PUBLISH}.send_valid", _sending_in_the_background),
    ),
    "an id is claimed before its copies are stored": (
        "lost_copy",
        mock.patch(f"{PUBLISH}.identify", _claiming_first),
    ),
    "a new subscription does not wait for the caches": ("lost_copy", _NO_WAIT),
    "a narrower filter does not wait for the caches": ("unwanted_copy", _NO_WAIT),
    "a transaction's copies are sent outside it": (
        "torn_transaction",
        mock.patch(f"{PUBLISH}.append_valid", _sending_at_once),
    ),
    "a retry's copies have another id": (
        "fifo_disorder",
        mock.patch.object(Notification, "copy_for", _with_a_new_id),
    ),
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_publish_reaches_every_matching_subscription(seed):
    run = topics.simulate(seed)
    assert topics.breaches(run) == []
    assert any(each.succeeded for each in run.published)


@pytest.mark.parametrize("name", MUTANTS)
def test_without_a_safeguard_its_check_fails(name):
    check, patch = MUTANTS[name]
    with patch:
        runs = map(topics.simulate, range(SEEDS_PER_MUTANT))
        assert any(check in dict(topics.breaches(run)) for run in runs)
