"""Runs message move tasks in the server. In a deployment, a state machine runs them."""

import asyncio

from rowq.engine import Engine, Task

# A task runs in steps of this length, so that requests are served in between.
STEP_MS = 20
RETRY_PAUSE_MS = 1_000
MAX_FAILURES = 60


class MoveRunner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._running: dict[str, asyncio.Task[None]] = {}

    async def run(self, task: Task) -> None:
        await self.watch(task.source, task.id)

    async def watch(self, source: str, task_id: str) -> None:
        """Run the task, unless this server is running it already."""
        if task_id not in self._running:
            running = self._running[task_id] = asyncio.create_task(self._finish(source, task_id))
            running.add_done_callback(lambda _: self._running.pop(task_id))

    async def stop(self) -> None:
        for running in self._running.values():
            running.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _finish(self, source: str, task_id: str) -> None:
        moves, failures = self._engine.moves, 0
        while True:
            try:
                if failures >= MAX_FAILURES:
                    return await moves.fail(source, task_id, "It kept failing. The log says why.")
                task = await moves.advance(source, task_id, for_ms=STEP_MS)
                # A task moves thousands of messages a second, and a crash loses unsaved counts.
                await self._engine.flush_counters()
                if not task.is_under_way:
                    return None
                failures = 0
                await asyncio.sleep(0)
            except Exception as error:
                self._engine.errors.report(source, "advance a move task", error)
                failures += 1
                await self._engine.clock.sleep(RETRY_PAUSE_MS)
