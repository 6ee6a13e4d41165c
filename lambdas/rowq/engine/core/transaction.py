"""Gathering writes to several items, and committing them all or none."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Protocol, TypeVar

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue, OwnWriteRefused, TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.counters import Change
from rowq.store import Action, ConditionFailed, Delete, Put, Update

T = TypeVar("T")

MAX_WRITES = 100
MAX_ATTEMPTS = 12


class Draft(Protocol):
    def finish(self, transaction: "Transaction") -> None:
        """Add the writes for all that has been done to it."""


class Transaction:
    def __init__(
        self,
        context: EngineContext,
        *,
        memo: dict[Hashable, Any] | None = None,
        again: bool = False,
    ):
        self.context = context
        # Whether an earlier try has failed, so that it pays to read what could be assumed.
        self.again = again
        # What the tries share, such as bodies that have been stored.
        self.memo = {} if memo is None else memo
        # After this time it fails as if it had lost a race.
        self.before_ms: int | None = None
        self.writes: list[Action] = []
        # For items that several steps may change, as a transaction writes an item only once.
        self.drafts: dict[str, Draft] = {}
        # What the commit does to rows, pointers and heads, for the counters.
        self.changes: list[Change] = []
        # Tried once it is committed. A failure leaves something for TTL to take.
        self.cleanups: list[tuple[Queue, Callable[[], Awaitable[object]]]] = []
        # The lanes that it writes to, which must be open for the commit to be acknowledged.
        self.lanes: list[tuple[Queue, int]] = []

    async def commit(self, own_writes: Sequence[Action] = (), *, repeatable: bool = False) -> None:
        """`repeatable`: the caller can tell when a failed condition is its own write's doing.

        A single write then needs no transaction, which would cost double.
        """
        context = self.context
        for draft in self.drafts.values():
            draft.finish(self)
        try:
            await self._write([*self.writes, *own_writes], repeatable=repeatable)
        except ConditionFailed as failure:
            if failure.index >= len(self.writes):
                raise OwnWriteRefused(failure.index - len(self.writes)) from None
            raise
        context.timeline.tally(self.changes)
        for queue, lane in self.lanes:
            await context.lanes.confirm(queue, lane)
            context.polls.ring(queue.name)
        await gather_all(
            [
                context.errors.attempt(queue.name, "delete a message's body", cleanup())
                for queue, cleanup in self.cleanups
            ]
        )

    async def _write(self, writes: Sequence[Action], *, repeatable: bool) -> None:
        if len(writes) > MAX_WRITES:
            raise InvalidParameterValue(
                f"A transaction holds at most {MAX_WRITES} writes. This one needs {len(writes)}, "
                f"of which {len(self.writes)} are for its messages."
            )
        if repeatable and len(writes) == 1 and isinstance(writes[0], Put | Update | Delete):
            await self.context.store.write(writes[0], self._open_lanes)
        else:
            await self.context.store.transact(writes, self._open_lanes, before_ms=self.before_ms)

    async def _open_lanes(self) -> None:
        for queue, _ in self.lanes[:1]:
            await self.context.lanes.grow(queue)


async def atomically(
    context: EngineContext,
    build: Callable[[Transaction], Awaitable[T]],
    own_writes: Sequence[Action] = (),
    *,
    repeatable: bool = False,
) -> T:
    """Build and commit a transaction, afresh each time that another writer gets in first.

    A `build` that can already tell that one has may raise `ConditionFailed` itself.
    """
    memo: dict[Hashable, Any] = {}
    with context.leftovers.writing():
        for step in range(MAX_ATTEMPTS):
            transaction = Transaction(context, memo=memo, again=step > 0)
            try:
                result = await build(transaction)
                await transaction.commit(own_writes, repeatable=repeatable)
                return result
            except ConditionFailed:
                if step > 0:
                    await context.store.pause(step - 1)
    raise TryAgain("Other writers kept getting in first.")
