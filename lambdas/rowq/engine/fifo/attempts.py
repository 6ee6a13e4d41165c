"""`ReceiveRequestAttemptId`: a repeated receive gives the same messages, if none has changed."""

import json
from collections.abc import Sequence

from rowq.engine import fifo, settling
from rowq.engine.concurrency import side_by_side
from rowq.engine.handles import Handle
from rowq.engine.messages import Delivery
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.reading import read_contents
from rowq.engine.stored import Found
from rowq.store import EXPIRES, Key, Put, Table

REMEMBERED_MS = 300_000

_LEASES = "l"
_UNTIL = "u"


async def remember(parts: Parts, queue: Queue, attempt_id: str, handles: Sequence[str]) -> None:
    """Record when each lease ends, by which a change of visibility will be noticed."""
    found = await _find(parts, queue, handles)
    until_ms = parts.clock.now_ms() + REMEMBERED_MS
    leases = {text: each and each.due_ms for text, each in zip(handles, found, strict=True)}
    item = {_LEASES: json.dumps(leases), _UNTIL: until_ms, EXPIRES: until_ms // 1000 + 60}
    await parts.store.write(Put(_key(queue, attempt_id), item))


async def repeat(parts: Parts, queue: Queue, attempt_id: str, visibility_s: int) -> list[Delivery]:
    """The same messages under the same handles, with their timeouts restarted; or none."""
    item = await parts.store.get(_key(queue, attempt_id))
    if item is None or item[_UNTIL] <= parts.clock.now_ms():
        return []
    leases: dict[str, int] = json.loads(item[_LEASES])
    handles = list(leases)
    found = [each for each in await _find(parts, queue, handles) if each]
    if [each.due_ms for each in found] != list(leases.values()):
        return []
    contents = await read_contents(parts, fifo, queue, found)
    changes = [(handle, visibility_s) for handle in handles]
    refusals = await settling.change_visibility(parts, fifo, queue, changes, counted=True)
    return [
        each.delivered(content, handle)
        for handle, each, content, refusal in zip(handles, found, contents, refusals, strict=True)
        if content and refusal is None
    ]


async def _find(parts: Parts, queue: Queue, texts: Sequence[str]) -> list[Found | None]:
    handles = [Handle.decode(queue.name, text) for text in texts]
    found = await side_by_side([fifo.holding(parts, queue, handle) for handle in handles])
    return [
        each if each and each.is_held_by(handle.lease) else None
        for each, handle in zip(found, handles, strict=True)
    ]


def _key(queue: Queue, attempt_id: str) -> Key:
    return Key(Table.DEDUP, queue.prefix + attempt_id, "attempt")
