"""Starting, advancing, listing and cancelling move tasks. Only `advance` moves messages."""

from functools import partial

from rowq.engine.base.clock import due_after, is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import (
    InvalidParameterValue,
    QueueDoesNotExist,
    ResourceNotFoundException,
)
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.model import ids
from rowq.engine.model.patterns import Pattern
from rowq.engine.model.queue import Queue
from rowq.engine.operations.get_message import check_message_id, find_message
from rowq.engine.tasks.redrive import NO_QUEUE, move_batch
from rowq.engine.tasks.repository import TaskRepository
from rowq.engine.tasks.task import MAX_IDS, MAX_LISTED, MAX_RATE, Order, Status, Task


class MoveTasks:
    def __init__(self, context: EngineContext, open_queue: OpenQueue) -> None:
        self._context = context
        self._open_queue = open_queue
        self._tasks = TaskRepository(context.store, context.clock)

    async def start(self, source: str, order: Order) -> Task:
        queue = self._open_queue(await self._existing(source))
        await self._validate(queue.record, order)
        if order.message_ids is None:
            to_move = (await queue.count()).visible
        else:
            messages = await gather_all([find_message(queue, each) for each in order.message_ids])
            # These ids say where the messages are stored, and sort in the order of arrival.
            stored_ids = sorted({each.stored_id for each in messages if each})
            order, to_move = order._replace(message_ids=stored_ids), len(stored_ids)
        now_ms = queue.clock.now_ms()
        task_id = ids.message_id(
            self._context.ids.new(now_ms, due_ms=due_after(now_ms, 0), lane=0), 0
        )
        return await self._tasks.create(Task(source, task_id, order, now_ms, to_move))

    async def advance(self, source: str, task_id: str, *, for_ms: int) -> Task:
        """Move messages, at the task's rate, until it ends or about that much time has passed.

        This is safe to repeat, to interrupt at any point, and to run in two places at once.
        """
        clock = self._context.clock
        deadline_ms = clock.now_ms() + for_ms
        while True:
            task = await atomically(self._context, partial(self._step, source, task_id))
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

    async def _step(self, source: str, task_id: str, transaction: Transaction) -> Task:
        lifecycle, task = self._context.lifecycle, await self._tasks.read(source, task_id)
        if task.status is Status.CANCELLING:
            return self._tasks.update(transaction, task, status=Status.CANCELLED)
        if task.status is not Status.RUNNING or _is_pausing(task, self._context.clock.now_ms()):
            return task
        try:
            queue = self._open_queue(await lifecycle.in_use(source))
            return self._tasks.update(
                transaction, await move_batch(transaction, lifecycle, queue, task)
            )
        except QueueDoesNotExist:
            return self._tasks.update(transaction, task, status=Status.FAILED, failure=NO_QUEUE)

    async def _validate(self, source: Queue, order: Order) -> None:
        if order.per_second is not None and not 1 <= order.per_second <= MAX_RATE:
            raise InvalidParameterValue.of(
                "MaxNumberOfMessagesPerSecond", order.per_second, f"Must be from 1 to {MAX_RATE}."
            )
        if order.message_ids is not None and not 1 <= len(order.message_ids) <= MAX_IDS:
            raise InvalidParameterValue(f"MessageIds must list from 1 to {MAX_IDS} ids.")
        for message_id in order.message_ids or ():
            check_message_id(message_id)
        if order.pattern is not None:
            Pattern.parse(order.pattern)
        if not await self._context.index.sources_of(source.name, limit=1):
            raise InvalidParameterValue("Source queue must be configured as a Dead Letter Queue.")
        if order.destination is not None:
            destination = await self._existing(order.destination, "DestinationArn")
            if destination.is_fifo != source.is_fifo:
                raise InvalidParameterValue(
                    "The destination must be the same type of queue as the source."
                )
            if destination.name == source.name:
                raise InvalidParameterValue("The destination must not be the source.")

    async def _existing(self, name: str, parameter: str = "SourceArn") -> Queue:
        if queue := await self._context.queues.find(name, fresh=True):
            return queue
        raise ResourceNotFoundException(
            f"The resource that you specified for the {parameter} parameter doesn't exist."
        )


def _is_pausing(task: Task, now_ms: int) -> bool:
    """A pause lasts about a second, so a much later end was set by a clock that was ahead."""
    return task.next_ms > now_ms and not is_future(task.next_ms, now_ms)
