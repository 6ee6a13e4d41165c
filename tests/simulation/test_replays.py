"""A replay sends each archived message once, whatever fails, and each safeguard is needed."""

from contextlib import ExitStack

import pytest

from rowq.engine.archive import entries
from rowq.store import ALWAYS
from tests.simulation.mutants import awaiting, patches, returning
from tests.simulation.replay_runs import replay_breaches

SEEDS = 12
SEEDS_PER_MUTANT = 100


async def _shard_by_shard(self, after, before):
    for shard in range(entries.SHARDS):
        yield (await self.read_shard(shard, after, before, 1_000))[::-1]


MUTANTS = {
    "rival runners both commit": ("timeline.guards.task_is_unchanged", returning(ALWAYS)),
    "a plain send is not archived": ("standard.queue.archive_sent", awaiting(None)),
    "a transaction is not archived": ("operations.deduplicate.archive_arrivals", awaiting(None)),
    "copies of copies": ("tasks.replay.Replay.is_repeat", awaiting(False)),
    "cancellations are ignored": ("tasks.replay._was_not_cancelled", returning(True)),
    "no allowance for clocks": ("tasks.replay.CLOCK_BOUND_MS", 0),
    "a step skips the rest of an entry": ("archive.reader._just_before", str),
    "entries are read in any order": ("archive.reader.Archive._merged", _shard_by_shard),
    "a repeated delete is recorded": ("archive.event_log.delete_is_unrecorded", returning(ALWAYS)),
    "a late delete wins": ("archive.event_log._precedence", lambda each: -each.event.time_ms),
    "an archived body is erased": (
        "erasure.blobs.BlobEraser._is_needed_by_archive",
        awaiting(False),
    ),
    "an archived payload is erased": (
        "erasure.payloads.PayloadEraser._is_archived",
        awaiting(False),
    ),
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_promises_hold(seed):
    found, run = replay_breaches(seed)
    assert not found, found[0]
    assert run.task.moved > 10


@pytest.mark.parametrize("name", MUTANTS)
def test_without_a_safeguard_the_checks_find_a_breach(name):
    with ExitStack() as stack:
        for patch in patches(MUTANTS[name]):
            stack.enter_context(patch)
        assert any(replay_breaches(seed)[0] for seed in range(SEEDS_PER_MUTANT))
