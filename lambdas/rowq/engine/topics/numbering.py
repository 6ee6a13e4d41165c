"""Giving published messages their ids. A FIFO topic also numbers them, and finds duplicates."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from rowq.engine.base.batches import map_groups, split
from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.core.context import EngineContext
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.operations import deduplicate
from rowq.engine.timeline import guards
from rowq.engine.topics.keys import claim_key, counter_key
from rowq.engine.topics.notification import deduplication_scope
from rowq.engine.topics.topic import Topic
from rowq.store import Key, Put, Update

DEDUPLICATION_MS = 300_000
_LAST = "n"
# Every sequence number has twenty digits, as in SNS, so they also sort as text.
_FIRST_SEQUENCE = 10**19


def new_uuid(context: EngineContext) -> str:
    return str(UUID(int=context.rng.getrandbits(128), version=4))


async def identify(
    context: EngineContext, topic: Topic, messages: Sequence[Outgoing]
) -> tuple[list[Sent], dict[int, Put]]:
    """Return each message's result and, by index, the writes that claim the new messages' ids.

    A claim must not be written before the message's copies. If the publisher then crashed, its
    retry would be dropped as a duplicate.
    """
    if not topic.is_fifo:
        return [Sent(new_uuid(context)) for _ in messages], {}
    keys = [
        claim_key(topic.name, f"{deduplication_scope(topic, each)}{each.deduplication_id}")
        for each in messages
    ]
    counters = [counter_key(topic.name, each.group_id or "") for each in messages]
    claims, numbers = await gather_pair(
        gather_all([context.store.get(key) for key in keys]),
        map_groups(counters, split(counters, lambda key: key), lambda same: _count(context, same)),
    )
    now_ms, results, puts, earlier = context.clock.now_ms(), [], {}, dict[Key, Sent]()
    for index, (key, claim, number) in enumerate(zip(keys, claims, numbers, strict=True)):
        if claim and deduplicate.is_in_force(claim, now_ms):
            results.append(deduplicate.original_of(claim))
        elif key in earlier:
            results.append(replace(earlier[key], is_duplicate=True))
        else:
            earlier[key] = sent = Sent(new_uuid(context), str(_FIRST_SEQUENCE + number))
            unclaimed = guards.id_is_unclaimed(claim[guards.CLAIMED_UNTIL] if claim else None)
            item = deduplicate.new_claim(sent, now_ms, now_ms + DEDUPLICATION_MS)
            puts[index] = Put(key, item, unclaimed)
            results.append(sent)
    return results, puts


async def _count(context: EngineContext, same_counter: Sequence[Key]) -> range:
    """A write that is applied twice only leaves a gap, which sequence numbers may have."""
    before = await context.store.write(Update(same_counter[0], add={_LAST: len(same_counter)}))
    first = (before[_LAST] if before else 0) + 1
    return range(first, first + len(same_counter))
