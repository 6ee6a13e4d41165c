"""What a FIFO topic remembers: each group's last sequence number, and each deduplication id.

Both are written in the transaction that stores the copies, on condition that nobody has changed
them. So the publishes to a group take effect one after another, in every queue at once.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.core.context import EngineContext
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.operations import deduplicate
from rowq.engine.timeline import guards
from rowq.engine.topics.keys import claim_key, group_key
from rowq.engine.topics.topic import Topic, new_uuid
from rowq.store import EXPIRES, Absent, ConditionFailed, Equals, Item, Key, Put

DEDUPLICATION_MS = 300_000
# How long a group waits for the next transaction of a publish that needs several.
HOLD_MS = 10_000

# Every sequence number has twenty digits, as in SNS, so they also sort as text.
_FIRST_SEQUENCE = 10**19
_NUMBERS_PER_MS = 10**6
# A group's item is needed only until the clock has overtaken its numbers.
_GROUP_LIFETIME_S = 86_400

# In a group's item.
_LAST = "n"
_REVISION = "r"
_WRITTEN_AT = "t"
_HELD_BY = "h"
# In a claim: the last queue that has the message, unless all have it, and the copies' lanes.
_REACHED = "reached"
_LANES = "lanes"


class _Unfinished(NamedTuple):
    """A message that some queues do not have yet."""

    key: Key
    claim: Item | None
    group_id: str
    # Queues are served in order of their names. Those up to this one have the message.
    reached: str


class Numbering:
    """The ids and sequence numbers of a batch, for one attempt at a transaction."""

    def __init__(self, context: EngineContext, topic: Topic, groups: dict[str, Item]) -> None:
        self._context = context
        self._topic = topic
        self._groups = groups
        self._now_ms = context.clock.now_ms()
        self._last = {group_id: item.get(_LAST, 0) for group_id, item in groups.items()}
        self._unfinished: dict[int, _Unfinished] = {}
        self.results: list[Sent] = []
        # The queues and lanes in which earlier transactions stored these messages.
        self.earlier_lanes: set[tuple[str, int]] = set()

    @classmethod
    async def read(cls, context: EngineContext, topic: Topic, messages: Sequence[Outgoing]) -> Self:
        keys = [claim_key(topic, each) for each in messages]
        group_ids = list(dict.fromkeys(each.group_id or "" for each in messages))
        claims, items = await gather_pair(
            gather_all([context.store.get(key) for key in keys]),
            gather_all([context.store.get(group_key(topic.name, each)) for each in group_ids]),
        )
        groups = {name: item or {} for name, item in zip(group_ids, items, strict=True)}
        numbering, firsts = cls(context, topic, groups), dict[Key, Sent]()
        for message, key, claim in zip(messages, keys, claims, strict=True):
            if key in firsts:
                sent = replace(firsts[key], is_duplicate=True)
            else:
                sent = firsts[key] = numbering._identify(key, claim, message.group_id or "")
            numbering.results.append(sent)
        numbering._check_holds()
        return numbering

    def has_reached(self, index: int, queue: str) -> bool:
        return index not in self._unfinished or queue <= self._unfinished[index].reached

    def record(self, transaction: Transaction, accepted: Collection[int], reached: str) -> None:
        """Call this after adding the copies. `reached` is empty if no queue is left for later."""
        messages = {index: each for index, each in self._unfinished.items() if index in accepted}
        claims, holders = [], dict[str, str]()
        for index, each in messages.items():
            sent, until_ms = self.results[index], self._now_ms + DEDUPLICATION_MS
            item = deduplicate.new_claim(sent, self._now_ms, until_ms)
            progress = {_REACHED: max(reached, each.reached)} if reached else {}
            read_until_ms = each.claim[guards.CLAIMED_UNTIL] if each.claim else None
            is_same = guards.id_is_unclaimed(read_until_ms)
            claims.append(Put(each.key, {**item, **progress}, is_same))
            holders.setdefault(each.group_id, sent.message_id if reached else "")
        transaction.write(*(self._group_write(*each) for each in holders.items()))
        transaction.draft(f"claims of {self._topic.name}", partial(_Claims, claims))

    def _identify(self, key: Key, claim: Item | None, group_id: str) -> Sent:
        if claim and deduplicate.is_in_force(claim, self._now_ms):
            self.earlier_lanes.update(map(tuple, json.loads(claim.get(_LANES, "[]"))))
            sent = replace(deduplicate.original_of(claim), is_duplicate=_REACHED not in claim)
            reached = claim.get(_REACHED, "")
        else:
            # The random digits keep the numbers of different groups apart.
            by_clock = self._now_ms * _NUMBERS_PER_MS + self._context.rng.randrange(_NUMBERS_PER_MS)
            self._last[group_id] = number = max(self._last[group_id] + 1, by_clock)
            sent, reached = Sent(new_uuid(self._context.rng), str(_FIRST_SEQUENCE + number)), ""
        if not sent.is_duplicate:
            self._unfinished[len(self.results)] = _Unfinished(key, claim, group_id, reached)
        return sent

    def _check_holds(self) -> None:
        """Only a publish of the unfinished message, such as a retry, may use a held group."""
        ours = {self.results[index].message_id for index in self._unfinished}
        for each in self._unfinished.values():
            item = self._groups[each.group_id]
            if item.get(_HELD_BY) and item[_HELD_BY] not in ours:
                held_ms = item[_WRITTEN_AT]
                if self._now_ms < held_ms + HOLD_MS and not is_future(held_ms, self._now_ms):
                    raise ConditionFailed(item)

    def _group_write(self, group_id: str, holder: str) -> Put:
        before, last = self._groups[group_id], self._last[group_id]
        item: Item = {
            _LAST: last,
            _REVISION: self._context.rng.getrandbits(62),
            _WRITTEN_AT: self._now_ms,
            _HELD_BY: holder,
            EXPIRES: max(self._now_ms, last // _NUMBERS_PER_MS) // 1000 + _GROUP_LIFETIME_S,
        }
        unchanged = Equals(_REVISION, before[_REVISION]) if before else Absent(_REVISION)
        return Put(group_key(self._topic.name, group_id), item, unchanged)


class _Claims(NamedTuple):
    """A draft, because a FIFO queue's lane is chosen only when the transaction commits."""

    puts: list[Put]

    def add_writes(self, transaction: Transaction) -> None:
        # The first lane is always open.
        lanes = sorted({(queue.name, lane) for queue, lane in transaction.lanes if lane})
        noted = {_LANES: json.dumps(lanes)} if lanes else {}
        transaction.write(*(Put(put.key, {**put.item, **noted}, put.when) for put in self.puts))
