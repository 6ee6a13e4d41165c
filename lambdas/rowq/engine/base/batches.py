"""Splitting a batch by what its entries share, and putting the results back in order."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.limits import MAX_BATCH

T = TypeVar("T")
R = TypeVar("R")


def split(entries: Iterable[T], key: Callable[[T], Hashable]) -> list[list[int]]:
    """The indexes of the entries that share a key, in order."""
    keys = list(map(key, entries))
    if len(set(keys)) == 1:
        return [list(range(len(keys)))]
    shares: dict[Hashable, list[int]] = defaultdict(list)
    for index, shared in enumerate(keys):
        shares[shared].append(index)
    return list(shares.values())


def merge_errors(outcomes: Iterable[T], refusals: Mapping[int, R]) -> list[T | R]:
    """The outcomes of the entries that went ahead, and in their places the others' refusals."""
    results: list[T | R] = list(outcomes)
    for place, refusal in sorted(refusals.items()):
        results.insert(place, refusal)
    return results


def chunks_of_ten(entries: Sequence[T]) -> list[Sequence[T]]:
    return [entries[start : start + MAX_BATCH] for start in range(0, len(entries), MAX_BATCH)]


async def map_groups(
    entries: Sequence[T],
    shares: Sequence[Sequence[int]],
    act: Callable[[list[T]], Awaitable[Sequence[R]]],
) -> list[R]:
    """Act on the shares side by side. Each gives a result for each of its entries."""
    if len(shares) == 1:
        return list(await act(list(entries)))
    answers = await gather_all([act([entries[index] for index in share]) for share in shares])
    results = {
        index: result
        for share, answer in zip(shares, answers, strict=True)
        for index, result in zip(share, answer, strict=True)
    }
    return [results[index] for index in range(len(entries))]
