"""Starting, advancing, listing and cancelling move tasks. Only `advance` moves messages."""

from dataclasses import replace
from functools import partial

from rowq.engine.base.clock import due_after, is_future
from rowq.engine.base.concurrency import gather_pair
from rowq.engine.base.errors import InvalidParameterValue, QueueDoesNotExist, TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.transaction import MAX_ATTEMPTS, Transaction, atomically
from rowq.engine.model import ids
from rowq.engine.model.queue import Queue
from rowq.engine.tasks.destinations import existing_queue
from rowq.engine.tasks.kind import TaskFailed, TaskKind
from rowq.engine.tasks.live_queue import Cancel, Move
from rowq.engine.tasks.redrive import Redrive
from rowq.engine.tasks.replay import Replay
from rowq.engine.tasks.repository import TaskRepository
from rowq.engine.tasks.step import take_step
from rowq.engine.tasks.task import MAX_LISTED, MAX_RATE, Kind, Order, Status, Task
from rowq.engine.tasks.unmoved import NO_QUEUE

# After this many, a batch of any kind is one message.
_MAX_HALVINGS = 5
_KINDS: dict[Kind, type[TaskKind]] = {
    Kind.REDRIVE: Redrive,
    Kind.REPLAY: Replay,
    Kind.MOVE: Move,
    Kind.CANCEL: Cancel,
}


class MoveTasks:
    def __init__(self, context: EngineContext, open_queue: OpenQueue) -> None:
        self._context = context
        self._open_queue = open_queue
        self._tasks = TaskRepository(context.store, context.clock)

    async def start(self, source: str, order: Order) -> Task:
        record = await self._existing(source)
        _validate(order)
        now_ms = self._context.clock.now_ms()
        row_id = self._context.ids.new(now_ms, due_ms=due_after(now_ms, 0), lane=0)
        task = Task(source, ids.message_id(row_id, 0), order, now_ms, to_move=0)
        return await self._tasks.create(await self._kind_of(task, record).prepare())

    async def advance(self, source: str, task_id: str, *, for_ms: int) -> Task:
        """Move messages, at the task's rate, until it ends or about that much time has passed.

        This is safe to repeat, to interrupt at any point, and to run in two places at once.
        """
        clock = self._context.clock
        deadline_ms, halvings = clock.now_ms() + for_ms, 0
        while True:
            try:
                step = partial(self._step, source, task_id, halvings)
                task = await atomically(self._context, step)
            except InvalidParameterValue:
                # The transaction has too many writes, as each feature of the queues adds some.
                if (halvings := halvings + 1) > _MAX_HALVINGS:
                    raise
                continue
            except TryAgain:
                # Consumers keep changing the same messages, which is no reason to fail the task.
                await self._context.store.pause(MAX_ATTEMPTS)
                task = await self._tasks.read(source, task_id)
            now_ms = clock.now_ms()
            if not task.is_under_way or now_ms >= deadline_ms:
                return task
            if _is_pausing(task, now_ms):
                await clock.sleep(min(task.next_ms, deadline_ms) - now_ms)

    async def latest(self, source: str, limit: int) -> list[Task]:
        queue = await self._existing(source)
        if not 1 <= limit <= MAX_LISTED:
            raise InvalidParameterValue.of("MaxResults", limit, f"Must be from 1 to {MAX_LISTED}.")
        return await self._tasks.latest(queue, limit)

    async def get(self, source: str, task_id: str) -> Task:
        await self._existing(source)
        return await self._tasks.read(source, task_id)

    async def under_way(self) -> list[tuple[str, str]]:
        """The source queue and the id of every task that has not ended."""
        return await self._tasks.under_way()

    async def recent(self) -> list[tuple[str, str]]:
        """The same for the tasks under way, and then the last day's others, newest first."""
        under_way, recent = await gather_pair(self._tasks.under_way(), self._tasks.recent())
        return list(dict.fromkeys(under_way + recent))

    async def cancel(self, source: str, task_id: str) -> Task:
        """Nothing is moved after this. The next `advance` ends the task."""

        async def build(transaction: Transaction) -> Task:
            task = await self._tasks.read(source, task_id)
            if task.status is not Status.RUNNING:
                raise InvalidParameterValue("Only active tasks can be cancelled.")
            return self._tasks.update(transaction, task, status=Status.CANCELLING)

        await self._existing(source)
        return await atomically(self._context, build)

    async def fail(self, source: str, task_id: str, reason: str) -> None:
        """End a task that nothing is running any more, unless it has ended already."""

        async def build(transaction: Transaction) -> None:
            task = await self._tasks.read(source, task_id)
            if task.status is Status.RUNNING:
                self._tasks.update(transaction, task, status=Status.FAILED, failure=reason)
            elif task.status is Status.CANCELLING:
                self._tasks.update(transaction, task, status=Status.CANCELLED)

        await atomically(self._context, build)

    async def _step(
        self, source: str, task_id: str, halvings: int, transaction: Transaction
    ) -> Task:
        clock, task = self._context.clock, await self._tasks.read(source, task_id)
        if task.status is Status.CANCELLING:
            return self._tasks.update(transaction, task, status=Status.CANCELLED)
        if task.status is not Status.RUNNING or _is_pausing(task, clock.now_ms()):
            return task
        try:
            kind = self._kind_of(task, await self._context.lifecycle.in_use(source))
            task = await take_step(transaction, kind, task, clock, halvings=halvings)
        except QueueDoesNotExist:
            task = replace(task, status=Status.FAILED, failure=NO_QUEUE)
        except TaskFailed as failure:
            task = replace(task, status=Status.FAILED, failure=str(failure))
        return self._tasks.update(transaction, task)

    def _kind_of(self, task: Task, source: Queue) -> TaskKind:
        return _KINDS[task.order.kind](self._context, self._open_queue(source), task)

    async def _existing(self, source: str) -> Queue:
        return await existing_queue(self._context.queues, source, "SourceArn")


def _validate(order: Order) -> None:
    if order.per_second is not None and not 1 <= order.per_second <= MAX_RATE:
        raise InvalidParameterValue.of(
            "MaxNumberOfMessagesPerSecond", order.per_second, f"Must be from 1 to {MAX_RATE}."
        )
    order.parsed_pattern()


def _is_pausing(task: Task, now_ms: int) -> bool:
    """A pause lasts about a second, so a much later end was set by a clock that was ahead."""
    return task.next_ms > now_ms and not is_future(task.next_ms, now_ms)
