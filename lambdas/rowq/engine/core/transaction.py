"""Collecting writes to several items, and committing all of them or none."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Protocol, TypeVar

from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue, OwnWriteRefused
from rowq.engine.core.context import EngineContext
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.counters import Change
from rowq.store import Action, ConditionFailed, Delete, Item, Put, Update, Write

T = TypeVar("T")
D = TypeVar("D", bound="Draft")

Cleanup = Callable[[], Awaitable[object]]

MAX_WRITES = 100
MAX_ATTEMPTS = 12


class Draft(Protocol):
    """Collects several changes to the same items, as a transaction may write an item only once."""

    def add_writes(self, transaction: "Transaction") -> None: ...


class Transaction:
    def __init__(self, context: EngineContext, failed_attempt: "Transaction | None" = None) -> None:
        self._context = context
        self._is_retry = failed_attempt is not None
        self._memo: dict[Hashable, Any] = failed_attempt._memo if failed_attempt else {}
        self._writes: list[Action] = []
        self._ahead: list[Put] = []
        self._drafts: dict[str, Any] = {}
        self._changes: list[Change] = []
        self._cleanups: list[tuple[Queue, Cleanup, str]] = []
        self._lanes: list[tuple[Queue, int]] = []

    @property
    def is_retry(self) -> bool:
        """An earlier attempt has failed a condition, so it pays to read what it assumed."""
        return self._is_retry

    @property
    def write_count(self) -> int:
        return len(self._writes)

    @property
    def draft_count(self) -> int:
        return len(self._drafts)

    @property
    def lanes(self) -> Sequence[tuple[Queue, int]]:
        return self._lanes

    def write(self, *writes: Action) -> None:
        self._writes += writes

    def write_counted(self, write: Write, before: Item | None) -> None:
        """Add a write to a row, a pointer or a head, of which the counters must be told."""
        self._writes.append(write)
        self._changes.append(Change(write.key, before, write.apply(before)))

    def write_ahead(self, put: Put) -> None:
        """Add a put that does no harm without the other writes.

        A first attempt makes it just before them, at half the cost. A retry does not, so that a
        contended transaction leaves at most one such item behind.
        """
        (self._writes if self._is_retry else self._ahead).append(put)

    def put_unless_written(self, put: Put) -> None:
        if not any(isinstance(each, Put) and each.key == put.key for each in self._writes):
            self._writes.append(put)

    def require_open_lane(self, queue: Queue, lane: int) -> None:
        """The commit returns only once receivers are known to read this lane."""
        self._lanes.append((queue, lane))

    def clean_up_after_commit(
        self, queue: Queue, cleanup: Cleanup, activity: str = "delete a message's body"
    ) -> None:
        """A failed clean-up is reported, and does not fail the commit."""
        self._cleanups.append((queue, cleanup, activity))

    def draft(self, key: str, make: Callable[[], D]) -> D:
        if key not in self._drafts:
            self._drafts[key] = make()
        draft: D = self._drafts[key]
        return draft

    async def once(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        """Do something, such as storing a body, only once however often the commit is retried."""
        if key not in self._memo:
            self._memo[key] = await make()
        result: T = self._memo[key]
        return result

    def finish_drafts(self) -> int:
        """Add their writes, in the order in which they were made. Returns the number of writes."""
        for draft in self._drafts.values():
            draft.add_writes(self)
        self._drafts.clear()
        return len(self._writes) + len(self._ahead)

    async def commit(
        self,
        user_writes: Sequence[Action] = (),
        *,
        repeatable: bool = False,
        before_ms: int | None = None,
    ) -> None:
        """After `before_ms` it fails as if it had lost a race.

        If `repeatable`, the caller can tell when a condition failed because of its own write. A
        single write is then made without a transaction, at half the cost.
        """
        context = self._context
        needed = self.finish_drafts() + len(user_writes)
        writes = [*self._writes, *user_writes]
        if needed > MAX_WRITES:
            raise InvalidParameterValue(
                f"A transaction holds at most {MAX_WRITES} writes. This one needs {needed}, "
                f"of which {needed - len(user_writes)} are for its messages."
            )
        await gather_all([context.store.write(put, self._open_more_lanes) for put in self._ahead])
        try:
            if repeatable and len(writes) == 1 and isinstance(writes[0], Put | Update | Delete):
                await context.store.write(writes[0], self._open_more_lanes)
            else:
                await context.store.transact(writes, self._open_more_lanes, before_ms=before_ms)
        except ConditionFailed as failure:
            if failure.index >= len(self._writes):
                raise OwnWriteRefused(failure.index - len(self._writes)) from None
            raise
        context.timeline.tally(self._changes)
        for queue, lane in self._lanes:
            await context.lanes.confirm(queue, lane)
            context.long_polls.notify(queue.name)
        attempt = context.errors.attempt
        await gather_all(
            [attempt(queue.name, activity, run()) for queue, run, activity in self._cleanups]
        )

    async def _open_more_lanes(self) -> None:
        """The store does not say which queue was throttled."""
        by_queue = {queue.name: (queue, lane) for queue, lane in reversed(self._lanes)}
        await gather_all([self._context.open_more_lanes(*each) for each in by_queue.values()])


async def atomically(
    context: EngineContext,
    build: Callable[[Transaction], Awaitable[T]],
    user_writes: Sequence[Action] = (),
    *,
    repeatable: bool = False,
) -> T:
    """Build and commit a transaction, and build it again whenever it loses a race.

    `build` may raise `ConditionFailed` itself if it can already tell that the race is lost.
    """
    transaction = None

    async def attempt() -> T:
        nonlocal transaction
        transaction = Transaction(context, transaction)
        result = await build(transaction)
        await transaction.commit(user_writes, repeatable=repeatable)
        return result

    async def pause(number: int) -> None:
        if number:  # The first attempt may have failed only because it guessed instead of reading.
            await context.store.pause(number - 1)

    with context.erasure_candidates.writing():
        return await compare_and_swap(
            attempt, what="the same messages", max_attempts=MAX_ATTEMPTS, pause=pause
        )
