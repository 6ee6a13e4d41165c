"""Where the overrides of a queue's groups are stored. Like its settings, they outlast a purge.

A group's head has a copy of its override, so this is read only for a group that has no head.
"""

import re

from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.group_limits import group_number
from rowq.engine.model.queue import Queue
from rowq.store import Absent, Delete, Equals, Key, Put, Table, Write

# A partition's queue, and the queue's `overrides_epoch`.
PARTITION = re.compile(r"([^#]+)#overrides#([0-9a-f]+)")

_GROUP_ID = "g"
_OVERRIDE = "o"


async def read_override(store: RetryingStore, queue: Queue, number: int) -> str:
    item = await store.get(_key(queue, number)) if queue.overrides_epoch else None
    return item[_OVERRIDE] if item else ""


async def list_overrides(store: RetryingStore, queue: Queue, limit: int) -> dict[str, str]:
    """By group id."""
    if not queue.overrides_epoch:
        return {}
    items = await store.read(Table.MESSAGES, _key(queue, 0).partition, limit=limit)
    return {item[_GROUP_ID]: item[_OVERRIDE] for _, item in items}


def replacing_override(queue: Queue, group_id: str, old: str, new: str) -> Write:
    key = _key(queue, group_number(group_id))
    unchanged = Equals(_OVERRIDE, old) if old else Absent(_OVERRIDE)
    if not new:
        return Delete(key, unchanged)
    return Put(key, {_GROUP_ID: group_id, _OVERRIDE: new}, unchanged)


def _key(queue: Queue, number: int) -> Key:
    return Key(
        Table.MESSAGES, f"{queue.name}#overrides#{queue.overrides_epoch:x}", f"{number:016x}"
    )
