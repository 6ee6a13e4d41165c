"""The tasks that act on a queue which consumers may be working on: moving and cancelling.

Each takes the matching messages that were in the queue when it started, unless they are in flight
when it reaches them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.contents import Content
from rowq.engine.model.messages import State
from rowq.engine.operations.cancel import cancel_all
from rowq.engine.tasks.kind import Candidate, Candidates, TaskKind
from rowq.engine.tasks.queued_messages import count_queued, read_queued
from rowq.engine.tasks.redrive import Redrive
from rowq.engine.tasks.task import Kind, Task
from rowq.engine.tasks.unmoved import DELAY_TOO_LONG, Cause


class Move(Redrive):
    """A delayed message keeps its due time."""

    async def prepare(self) -> Task:
        """Out of a dead-letter queue, or with no destination, it is an ordinary redrive."""
        order = self._task.order
        if order.destination is None or await self._is_from_dead_letter_queue():
            self._task = replace(self._task, order=order._replace(kind=Kind.REDRIVE))
        return await super().prepare()

    async def obstacle(self, candidate: Candidate) -> Cause | None:
        if cause := await super().obstacle(candidate):
            return cause
        destination = self._destinations[self._destination_of(candidate)]
        is_too_long = self._delay_left_s(candidate.message) > destination.max_delay_s
        return Cause(DELAY_TOO_LONG) if is_too_long else None

    def _copy_of(self, message: StoredMessage, content: Content) -> PendingMessage:
        return replace(super()._copy_of(message, content), delay_s=self._delay_left_s(message))

    def _delay_left_s(self, message: StoredMessage) -> int:
        """A FIFO message has no delay of its own, and gets that of its destination."""
        now_ms = self._source.clock.now_ms()
        if message.sequence or message.state(now_ms) is not State.DELAYED:
            return 0
        return math.ceil((message.due_ms - now_ms) / 1000)


class Cancel(TaskKind):
    # With no bodies to copy, a transaction has room for more messages.
    BATCH = 40

    async def prepare(self) -> Task:
        order, to_move = await count_queued(self._source, self._task.order)
        return replace(self._task, order=order, to_move=to_move)

    async def read(self, limit: int) -> Candidates:
        return await read_queued(self._source, self._task, limit)

    async def apply(self, transaction: Transaction, batch: Sequence[Candidate]) -> None:
        messages = [each.message for each in batch]
        await cancel_all(transaction, self._source, messages, [each.content for each in batch])
