"""The failures that consumers report: one small item each, under the id of their message.

The key does not change when a row is parked. A message has at most ten such items, because each
overwrites the one from ten receives before.
"""

import zlib

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.failed_delivery import MAX_FAILURES, FailedDelivery, FailureType
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.store import EXPIRES, Delete, Item, Key, Put, Table

_SORT_PREFIX = "failure"
_TIME = "t"
_RECEIVES = "n"
# Text, or bytes if it is compressed.
_ERROR = "e"
# A longer error could take the item past one write unit.
_MAX_PLAIN_BYTES = 800


def report_item(failure: FailedDelivery) -> Item:
    data = failure.error.encode()
    error = failure.error if len(data) <= _MAX_PLAIN_BYTES else zlib.compress(data, 9)
    return {_TIME: failure.time_ms, _RECEIVES: failure.receives, _ERROR: error}


async def write_report(queue: QueueType, stored_id: str, failure: FailedDelivery) -> None:
    item = {**report_item(failure), EXPIRES: failure.time_ms // 1000 + LIFETIME_S}
    sort = f"{_SORT_PREFIX}{failure.receives % MAX_FAILURES}"
    await queue.store.write(Put(_key(queue.record, stored_id, sort), item))


async def read_reports(queue: QueueType, stored_id: str) -> list[FailedDelivery]:
    """In the order of their receives, which are counted from the message's arrival here."""
    failures = [failure_in(item) for _, item in await _read(queue, stored_id)]
    return sorted(failures, key=lambda each: each.receives)


async def delete_reports(queue: QueueType, stored_id: str) -> None:
    keys = [_key(queue.record, stored_id, sort) for sort, _ in await _read(queue, stored_id)]
    await gather_all([queue.store.write(Delete(key)) for key in keys])


def reported_message(queue: Queue, key: Key) -> str | None:
    """The stored id of the message, if the key is that of one of its reports."""
    return key.partition.removeprefix(queue.prefix) if key.sort.startswith(_SORT_PREFIX) else None


async def _read(queue: QueueType, stored_id: str) -> list[tuple[str, Item]]:
    table, partition, start = _key(queue.record, stored_id, _SORT_PREFIX)
    return await queue.store.read(
        table, partition, after=start, before=f"{start}~", limit=MAX_FAILURES
    )


def failure_in(item: Item) -> FailedDelivery:
    error = item[_ERROR]
    text = error if isinstance(error, str) else zlib.decompress(error).decode()
    return FailedDelivery(item[_TIME], item[_RECEIVES], text, FailureType.RETRY)


def _key(queue: Queue, stored_id: str, sort: str) -> Key:
    return Key(Table.MESSAGES, queue.prefix + stored_id, sort)
