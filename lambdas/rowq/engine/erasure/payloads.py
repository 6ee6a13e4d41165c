"""Erasing the large payloads that no message points to any more."""

from collections.abc import Callable

from rowq.engine import guards
from rowq.engine.concurrency import side_by_side
from rowq.engine.dead_letters import own_id_of
from rowq.engine.erasure import epochs
from rowq.engine.errors import TryAgain
from rowq.engine.guards import ERASED, LAST_SEND
from rowq.engine.kinds import Kind
from rowq.engine.moves.tasks import may_have_moved_untracked
from rowq.engine.parts import Parts
from rowq.engine.payload_references import KNOWN_AS, LINK, REFERENCE, partition_of, state_key
from rowq.store import EXPIRES, ConditionFailed, Delete, Item, Key, Put, Table
from rowq.store.payloads import UNSENT_DAYS, Payload, Payloads

PAGE_PAYLOADS = 1_000
PAYLOADS_AT_ONCE = 25
# A payload with more references than this in one queue is left to its lifetime.
MAX_REFERENCES = 10_000


async def erase_page(
    parts: Parts, kind: Callable[[str], Kind], payloads: Payloads, after: str
) -> str | None:
    """Returns where to go on from."""
    keys = await payloads.list(after=after, limit=PAGE_PAYLOADS)
    found = [payload for key in keys if (payload := Payload.at_key(key))]
    for start in range(0, len(found), PAYLOADS_AT_ONCE):
        some = found[start : start + PAYLOADS_AT_ONCE]
        await side_by_side(
            [
                parts.errors.attempt(
                    each.queue, "erase a payload", _erase_if_unneeded(parts, kind, payloads, each)
                )
                for each in some
            ]
        )
    return keys[-1] if len(keys) == PAGE_PAYLOADS else None


async def _erase_if_unneeded(
    parts: Parts, kind_of: Callable[[str], Kind], payloads: Payloads, payload: Payload
) -> None:
    key = state_key(payload)
    if (state := await parts.store.get(key)) is None:
        return
    items = await _read_references(parts, payload)
    if ERASED not in state:
        try:
            if items is None or await is_needed(parts, kind_of, payload, items):
                return
            # A message that moved while they were checked has left a new reference.
            if items != await _read_references(parts, payload):
                return
            # It stays for as long as a send of the payload would be accepted.
            erased = {ERASED: 1, EXPIRES: parts.clock.now_ms() // 1000 + UNSENT_DAYS * 86_400}
            await parts.store.write(
                Put(key, erased, guards.payload_was_not_sent_again(state[LAST_SEND]))
            )
        except (ConditionFailed, TryAgain):  # It is in use. The next round looks again.
            return
    await payloads.erase(payload)
    for each in items or {}:
        await parts.store.write(Delete(each))


async def _read_references(parts: Parts, payload: Payload) -> dict[Key, Item] | None:
    """The references and links in every queue that the payload has reached. None if too many."""
    items: dict[Key, Item] = {}
    names = [payload.queue]
    for name in names:
        partition = partition_of(name, payload)
        page = await parts.store.read(Table.MESSAGES, partition, before="r", limit=MAX_REFERENCES)
        if len(page) == MAX_REFERENCES:
            return None
        items |= {Key(Table.MESSAGES, partition, sort): item for sort, item in page}
        names += [sort[1:] for sort, _ in page if sort[0] == LINK and sort[1:] not in names]
    return items


async def is_needed(
    parts: Parts, kind_of: Callable[[str], Kind], payload: Payload, items: dict[Key, Item]
) -> bool:
    visited: set[str] = set()
    for key, item in items.items():
        if key.sort[0] == REFERENCE:
            name = key.partition.partition("#")[0]
            if await _exists(parts, kind_of(name), name, key.sort[1:], item[KNOWN_AS], visited):
                return True
    if any([await may_have_moved_untracked(parts, name) for name in sorted(visited)]):
        # Nothing says where its message is now, so the payload is left to its lifetime.
        await parts.store.write(Delete(state_key(payload)))
        return True
    return False


async def _exists(
    parts: Parts, kind: Kind, name: str, own_id: str, known_as: str, visited: set[str]
) -> bool:
    """Look in the dead-letter queues too, as a 0.1.0 consumer moves a message without a trace."""
    chain = [name]
    for each in chain:
        visited.add(each)
        if (queue := await parts.records.read(each)) is None:
            continue
        # A process that does not know of a purge or a deletion yet can still move the message.
        ended_ms = max(queue.purged_ms, queue.deleted_ms)
        if parts.store.traits.shared and abs(parts.clock.now_ms() - ended_ms) < epochs.SETTLING_MS:
            return True
        message_id = own_id if each == name else await own_id_of(parts, queue, known_as)
        if queue.exists and message_id and await kind.find(parts, queue, message_id):
            return True
        if queue.redrive_policy and queue.redrive_policy.target not in chain:
            chain.append(queue.redrive_policy.target)
    return False
