"""Running store calls concurrently. No call is left running, because Lambda would freeze it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar, cast

from rowq.engine.base.errors import TryAgain
from rowq.store import ConditionFailed, StoreError

T = TypeVar("T")
U = TypeVar("U")

Failure = StoreError | ConditionFailed | TryAgain


async def gather_all(calls: Sequence[Awaitable[T]]) -> list[T]:
    """Wait for all the calls, and then return their results or raise the first failure."""
    if len(calls) <= 1:
        return [await calls[0]] if calls else []
    tasks = [asyncio.ensure_future(call) for call in calls]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


def doubling_chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Chunks of 1, 1, 2, 4... items, for a search that usually ends at the first."""
    start = 0
    while start < len(items):
        end = max(1, 2 * start)
        yield items[start:end]
        start = end


async def gather_pair(first: Awaitable[T], second: Awaitable[U]) -> tuple[T, U]:
    calls: list[Awaitable[object]] = [first, second]
    return cast("tuple[T, U]", tuple(await gather_all(calls)))


async def capture_error(call: Awaitable[T]) -> T | Failure:
    """Return a failure of the store as a value, for a call that may fail without the others."""
    try:
        return await call
    except (StoreError, ConditionFailed, TryAgain) as failure:
        return failure


async def gather_in_chunks(calls: Sequence[Callable[[], Awaitable[T]]], at_once: int) -> list[T]:
    """Make a few calls at a time, which bounds their memory and lets other requests run."""
    results: list[T] = []
    for start in range(0, len(calls), at_once):
        results += await gather_all([call() for call in calls[start : start + at_once]])
    return results
