"""One step of a task of any kind: choose a batch of messages, and work on it in one transaction.

A message that the task cannot deal with stays and is counted, and the task fails only after it has
dealt with the rest.
"""

from dataclasses import replace
from typing import NamedTuple

from rowq.engine.base.clock import Clock
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.pattern_budget import FilterTooCostly
from rowq.engine.operations.peek import READ_AHEAD, matches
from rowq.engine.tasks import unmoved
from rowq.engine.tasks.kind import Candidate, TaskKind
from rowq.engine.tasks.task import Status, Task
from rowq.engine.tasks.unmoved import TOO_COSTLY, Cause


class _Batch(NamedTuple):
    chosen: list[Candidate]
    # One for each message that is left although it was the task's to deal with.
    causes: list[Cause]
    reached: str | None


async def take_step(
    transaction: Transaction, kind: TaskKind, task: Task, clock: Clock, *, halvings: int
) -> Task:
    """Returns the task with its new progress."""
    order, pause_ms, max_batch = task.order, 0, max(1, kind.BATCH >> halvings)
    size = READ_AHEAD if order.dry_run else min(max_batch, order.per_second or max_batch)
    # Consumers take the oldest messages too, and could win every race for them. So after a lost
    # race, the task takes a batch from further on.
    from_end = (
        transaction.is_retry and order.kind.acts_on_live_queue and not task.source.endswith(".fifo")
    )
    # Nothing may be added to the transaction until every queue is known to exist.
    chosen, causes, reached = await _choose(kind, task, size, from_end=from_end)
    if not order.dry_run:
        await kind.apply(transaction, chosen)
        pause_ms = len(chosen) * 1000 // order.per_second if order.per_second else 0
    task = replace(
        task,
        moved=task.moved + len(chosen),
        left=unmoved.added(task.left, causes),
        reached=reached or "",
        next_ms=clock.now_ms() + pause_ms if pause_ms else 0,
    )
    if reached is not None:
        return task
    if task.left:
        return replace(task, status=Status.FAILED, failure=task.left[0].reason)
    return replace(task, status=Status.COMPLETED)


async def _choose(kind: TaskKind, task: Task, size: int, *, from_end: bool) -> _Batch:
    pattern = task.order.parsed_pattern()
    candidates, reached = await kind.read(READ_AHEAD if pattern or from_end else size)
    candidates = candidates[::-1] if from_end else candidates
    batch = _Batch([], [], reached)
    is_needed = pattern and pattern.names_failures
    failures = await kind.failures(candidates) if is_needed else [[] for _ in candidates]
    for candidate, failed in zip(candidates, failures, strict=True):
        try:
            if not await matches(pattern, candidate.message, candidate.content, failed):
                continue
            cause = await kind.obstacle(candidate)
        except FilterTooCostly:
            cause = Cause(TOO_COSTLY)
        if cause:
            batch.causes.append(cause)
        else:
            batch.chosen.append(candidate)
        if len(batch.chosen) == size and candidate is not candidates[-1]:
            if from_end:  # The next step starts from the same place, and counts what it leaves.
                return _Batch(batch.chosen, [], task.reached)
            return batch._replace(reached=candidate.reached)
    return batch
