"""The lists of queues' names: of all queues, and of those that dead-letter to a given one."""

from rowq.engine.base.clock import Clock
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.model.validation import QUEUE_NAME
from rowq.store import EXPIRES, Delete, Item, Key, Put, Table, Write

# No queue's name is empty, so this lies outside every queue's prefix.
ALL_QUEUES = "#queues"
# An item for each purge, deletion and ended archive, by time. It gives the erasure job work.
ENDED_EPOCHS = "#jobs#ended"
_END = "end"
_PAGE_NAMES = 1_000


class QueueIndex:
    def __init__(self, store: RetryingStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    async def names(self, *, prefix: str = "", after: str = "", limit: int) -> list[str]:
        return await self._read(ALL_QUEUES, prefix, after, limit)

    async def sources_of(self, name: str, *, after: str = "", limit: int) -> list[str]:
        """The queues that have this one as their dead-letter queue."""
        return await self._read(_sources_partition(name), "", after, limit)

    async def any_ended_since(self, since_ms: int) -> bool:
        """Whether a queue has been purged or deleted since then, or has expired for being idle."""
        if await self._store.read(Table.QUEUES, ENDED_EPOCHS, after=f"{since_ms:012x}", limit=1):
            return True
        return bool(await self._expired_since(since_ms))

    async def ended_since(self, since_ms: int) -> set[str]:
        """The names of those queues, and of deleted topics as cron jobs name them."""
        ended = await self._read_all(ENDED_EPOCHS, after=f"{since_ms:012x}")
        return {sort.partition(" ")[2] for sort, _ in ended} | await self._expired_since(since_ms)

    async def _expired_since(self, since_ms: int) -> set[str]:
        queues, now_ms = await self._read_all(ALL_QUEUES), self._clock.now_ms()
        return {sort.rstrip() for sort, item in queues if since_ms < item[_END] <= now_ms}

    async def _read_all(self, partition: str, after: str | None = "") -> list[tuple[str, Item]]:
        found: list[tuple[str, Item]] = []
        while after is not None:
            items, after = await self._store.range(
                Table.QUEUES, partition, after=after, before="~", limit=_PAGE_NAMES
            )
            found += items
        return found

    async def _read(self, partition: str, prefix: str, after: str, limit: int) -> list[str]:
        if not all(QUEUE_NAME.fullmatch(bound) for bound in (prefix, after) if bound):
            return []
        names, now_ms = list[str](), self._clock.now_ms()
        start, wanted = max(prefix, _sort_key(after)), limit
        while len(names) < limit:
            items = await self._store.read(
                Table.QUEUES, partition, after=start, before=f"{prefix}~", limit=wanted
            )
            names += [sort.rstrip() for sort, item in items if not 0 < item[_END] <= now_ms]
            if len(items) < wanted:
                break
            # Temporary queues that have expired stay listed until TTL takes them, and may be many.
            start, wanted = items[-1][0], _PAGE_NAMES
        return names[:limit]


def index_writes(before: Queue | None, after: Queue) -> list[Write]:
    """The writes that keep the lists in step with a change to a queue's record."""
    old, new = _entries(before), _entries(after)
    puts = [Put(key, item) for key, item in new.items() if old.get(key) != item]
    if before and _ends_an_epoch(before, after):
        ended_ms = max(after.created_ms, after.modified_ms, after.purged_ms, after.deleted_ms)
        puts.append(epoch_ended(after.name, ended_ms))
    return [*puts, *(Delete(key) for key in old if key not in new)]


def epoch_ended(name: str, ended_ms: int) -> Put:
    key = Key(Table.QUEUES, ENDED_EPOCHS, f"{ended_ms:012x} {name}")
    return Put(key, {EXPIRES: ended_ms // 1000 + LIFETIME_S})


def _ends_an_epoch(before: Queue, after: Queue) -> bool:
    is_archive_turned_off = before.archive_s > 0 and after.archive_s == 0
    is_deleted = after.deleted_ms > before.deleted_ms
    return after.epoch != before.epoch or is_deleted or is_archive_turned_off


def _entries(queue: Queue | None) -> dict[Key, Item]:
    if queue is None or queue.deleted_ms:
        return {}
    policy, item = queue.redrive_policy, {_END: queue.end_ms, **queue.expiry()}
    partitions = [ALL_QUEUES, _sources_partition(policy.target)] if policy else [ALL_QUEUES]
    return {Key(Table.QUEUES, partition, _sort_key(queue.name)): item for partition in partitions}


def _sources_partition(name: str) -> str:
    return f"{name}#sources"


def _sort_key(name: str) -> str:
    # With the space, a name sorts after a prefix that is the whole name.
    return f"{name} "
