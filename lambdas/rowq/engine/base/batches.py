"""Splitting a batch by what its entries share, and putting the results back in order."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeVar

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.limits import MAX_BATCH

T = TypeVar("T")
R = TypeVar("R")


def split(entries: Iterable[T], key: Callable[[T], Hashable]) -> list[list[int]]:
    """For each key, the indexes of the entries that have it."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        groups[key(entry)].append(index)
    return list(groups.values())


def merge_errors(results: Iterable[T], errors: Mapping[int, R]) -> list[T | R]:
    """Insert each rejected entry's error, at its index, among the results of the other entries."""
    merged: list[T | R] = list(results)
    for index, error in sorted(errors.items()):
        merged.insert(index, error)
    return merged


def chunks_of_ten(entries: Sequence[T]) -> list[Sequence[T]]:
    return [entries[start : start + MAX_BATCH] for start in range(0, len(entries), MAX_BATCH)]


async def map_groups(
    entries: Sequence[T],
    groups: Sequence[Sequence[int]],
    act: Callable[[list[T]], Awaitable[Sequence[R]]],
) -> list[R]:
    """Call `act` on each group of entries concurrently, and return the results in entry order."""
    if len(groups) == 1:
        return list(await act(list(entries)))
    by_group = await gather_all([act([entries[index] for index in group]) for group in groups])
    by_index = dict(zip(chain(*groups), chain(*by_group), strict=True))
    return [by_index[index] for index in range(len(entries))]
