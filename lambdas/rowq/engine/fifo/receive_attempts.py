"""`ReceiveRequestAttemptId`: a repeated receive gives the same messages, if none has changed."""

import json
from collections.abc import Sequence

from rowq.engine import fifo
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model.messages import Delivery
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations import delete as settling
from rowq.engine.operations.read_contents import read_contents
from rowq.store import EXPIRES, Key, Put, Table

REMEMBERED_MS = 300_000

_LEASES = "l"
_UNTIL = "u"


async def remember(
    context: EngineContext, queue: Queue, attempt_id: str, handles: Sequence[str]
) -> None:
    """Record when each lease ends, by which a change of visibility will be noticed."""
    found = await _find(context, queue, handles)
    until_ms = context.clock.now_ms() + REMEMBERED_MS
    leases = {text: each and each.due_ms for text, each in zip(handles, found, strict=True)}
    item = {_LEASES: json.dumps(leases), _UNTIL: until_ms, EXPIRES: until_ms // 1000 + 60}
    await context.store.write(Put(_key(queue, attempt_id), item))


async def repeat(
    context: EngineContext, queue: Queue, attempt_id: str, visibility_s: int
) -> list[Delivery]:
    """The same messages under the same handles, with their timeouts restarted; or none."""
    item = await context.store.get(_key(queue, attempt_id))
    if item is None or item[_UNTIL] <= context.clock.now_ms():
        return []
    leases: dict[str, int] = json.loads(item[_LEASES])
    handles = list(leases)
    found = [each for each in await _find(context, queue, handles) if each]
    if [each.due_ms for each in found] != list(leases.values()):
        return []
    contents = await read_contents(context, fifo, queue, found)
    changes = [(handle, visibility_s) for handle in handles]
    refusals = await settling.change_visibility(context, fifo, queue, changes, counted=True)
    return [
        each.delivered(content, handle)
        for handle, each, content, refusal in zip(handles, found, contents, refusals, strict=True)
        if content and refusal is None
    ]


async def _find(
    context: EngineContext, queue: Queue, texts: Sequence[str]
) -> list[StoredMessage | None]:
    handles = [ReceiptHandle.decode(queue.name, text) for text in texts]
    found = await gather_all([fifo.holding(context, queue, handle) for handle in handles])
    return [
        each if each and each.is_held_by(handle.lease) else None
        for each, handle in zip(found, handles, strict=True)
    ]


def _key(queue: Queue, attempt_id: str) -> Key:
    return Key(Table.DEDUP, queue.prefix + attempt_id, "attempt")
