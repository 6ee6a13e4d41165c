"""`ReceiveRequestAttemptId`: a repeated receive returns the same messages, if none has changed."""

import json
from collections.abc import Sequence

from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model.messages import Delivery
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations.change_visibility import change_visibility
from rowq.store import EXPIRES, Key, Put, Table

REMEMBERED_MS = 300_000

_LEASES = "l"
_UNTIL = "u"


async def remember(queue: QueueType, attempt_id: str, handles: Sequence[str]) -> None:
    """Record when each lease ends, so that a change of visibility will be noticed."""
    messages = await _find(queue, handles)
    until_ms = queue.clock.now_ms() + REMEMBERED_MS
    leases = {text: each and each.due_ms for text, each in zip(handles, messages, strict=True)}
    item = {_LEASES: json.dumps(leases), _UNTIL: until_ms, EXPIRES: until_ms // 1000 + 60}
    await queue.store.write(Put(_key(queue, attempt_id), item))


async def repeat(queue: QueueType, attempt_id: str, visibility_s: int) -> list[Delivery]:
    """The same messages under the same handles, with their timeouts restarted. Or else none."""
    item = await queue.store.get(_key(queue, attempt_id))
    if item is None or item[_UNTIL] <= queue.clock.now_ms():
        return []
    leases: dict[str, int] = json.loads(item[_LEASES])
    handles = list(leases)
    messages = [each for each in await _find(queue, handles) if each]
    if [each.due_ms for each in messages] != list(leases.values()):
        return []
    contents = await queue.read_contents(messages)
    errors = await change_visibility(queue, [(each, visibility_s) for each in handles])
    return [
        message.delivered(content, handle)
        for handle, message, content, error in zip(handles, messages, contents, errors, strict=True)
        if content and error is None
    ]


async def _find(queue: QueueType, texts: Sequence[str]) -> list[StoredMessage | None]:
    return await queue.find_leased([ReceiptHandle.decode(queue.name, text) for text in texts])


def _key(queue: QueueType, attempt_id: str) -> Key:
    return Key(Table.DEDUP, queue.record.prefix + attempt_id, "attempt")
