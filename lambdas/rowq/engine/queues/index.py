"""Lists of queues' names: of all queues, and of those that dead-letter to a given one."""

from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.model.validation import QUEUE_NAME
from rowq.store import EXPIRES, Delete, Item, Key, Put, Table, Write

# No queue's name is empty, so this lies outside every queue's prefix.
ALL_QUEUES = "#queues"
# An item for each purge and deletion, by time. It tells the erasure job that there is work.
ENDED_EPOCHS = "#jobs#ended"
_END = "end"
_PAGE_NAMES = 1_000


def sources_of(name: str) -> str:
    return f"{name}#sources"


async def names(
    store: RetryingStore, listing: str, now_ms: int, *, prefix: str = "", after: str, limit: int
) -> list[str]:
    if not all(QUEUE_NAME.fullmatch(bound) for bound in (prefix, after) if bound):
        return []
    found: list[str] = []
    start, wanted = max(prefix, _sort(after)), limit
    while len(found) < limit:
        items = await store.read(
            Table.QUEUES, listing, after=start, before=f"{prefix}~", limit=wanted
        )
        found += [sort.rstrip() for sort, item in items if not 0 < item[_END] <= now_ms]
        if len(items) < wanted:
            break
        # Temporary queues that have expired stay listed until TTL takes them, and may be many.
        start, wanted = items[-1][0], _PAGE_NAMES
    return found[:limit]


def changes(before: Queue | None, after: Queue) -> list[Write]:
    old, new = _entries(before), _entries(after)
    puts = [Put(key, item) for key, item in new.items() if old.get(key) != item]
    if before and (after.epoch != before.epoch or after.deleted_ms > before.deleted_ms):
        ended_ms = max(after.created_ms, after.purged_ms, after.deleted_ms)
        key = Key(Table.QUEUES, ENDED_EPOCHS, f"{ended_ms:012x} {after.name}")
        puts.append(Put(key, {EXPIRES: ended_ms // 1000 + LIFETIME_S}))
    return [*puts, *(Delete(key) for key in old if key not in new)]


async def any_ended_since(store: RetryingStore, since_ms: int, now_ms: int) -> bool:
    """Whether a queue has been purged or deleted since then, or has expired for being idle."""
    if await store.read(Table.QUEUES, ENDED_EPOCHS, after=f"{since_ms:012x}", limit=1):
        return True
    after: str | None = ""
    while after is not None:
        items, after = await store.range(
            Table.QUEUES, ALL_QUEUES, after=after, before="~", limit=_PAGE_NAMES
        )
        if any(since_ms < item[_END] <= now_ms for _, item in items):
            return True
    return False


def _entries(queue: Queue | None) -> dict[Key, Item]:
    if queue is None or queue.deleted_ms:
        return {}
    policy = queue.redrive_policy
    item = {_END: queue.end_ms, **queue.expiry()}
    listings = [ALL_QUEUES, sources_of(policy.target)] if policy else [ALL_QUEUES]
    return {Key(Table.QUEUES, listing, _sort(queue.name)): item for listing in listings}


def _sort(name: str) -> str:
    # With the space, a name sorts after the prefix that is the whole of it.
    return f"{name} "
