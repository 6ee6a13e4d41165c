"""Move tasks as the engine's callers see them. Starting one moves nothing: `advance` does."""

from collections.abc import Callable

from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.queue import Queue
from rowq.engine.tasks import redrive
from rowq.engine.tasks import repository as tasks
from rowq.engine.tasks.repository import Order, Task


class Moves:
    def __init__(self, context: EngineContext, queue_type_of: Callable[[str], QueueType]) -> None:
        self._context = context
        self._queue_type_of = queue_type_of

    async def start(self, source: str, order: Order) -> Task:
        return await tasks.start(
            self._context, self._queue_type_of(source), await self._source(source), order
        )

    async def latest(self, source: str, limit: int) -> list[Task]:
        return await tasks.latest(self._context, await self._source(source), limit)

    async def get(self, source: str, task_id: str) -> Task:
        await self._source(source)
        return await tasks.read(self._context, source, task_id)

    async def cancel(self, source: str, task_id: str) -> Task:
        await self._source(source)
        return await tasks.cancel(self._context, source, task_id)

    async def advance(self, source: str, task_id: str, *, for_ms: int) -> Task:
        """Safe to repeat, to interrupt at any point, and to run in two places at once."""
        return await redrive.advance(
            self._context, self._queue_type_of(source), source, task_id, for_ms
        )

    async def fail(self, source: str, task_id: str, reason: str) -> None:
        await tasks.fail(self._context, source, task_id, reason)

    async def under_way(self) -> list[tuple[str, str]]:
        """The source and the id of every task that has not ended."""
        return await tasks.under_way(self._context)

    async def _source(self, name: str) -> Queue:
        queue = await self._context.records.find(name, fresh=True)
        if queue is None:
            raise tasks.no_such_queue("SourceArn")
        return queue
