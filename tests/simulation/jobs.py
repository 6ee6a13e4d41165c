"""The engine's background jobs, as one more actor. It meets the same faults as the callers."""

import asyncio
from contextlib import asynccontextmanager, suppress

from rowq.jobs import Host, background_jobs

HOUR_MS = 3_600_000
TIME_LIMIT_MS = 50_000


class Jobs:
    def __init__(self, world, new_instance):
        self._world = world
        self._new_instance = new_instance
        self.instance = new_instance()

    async def run(self, name):
        if self.instance.link.crashed.done():
            self.instance = self._new_instance()
        call = self._jobs()[name].run(self.instance.engine.clock.now_ms() + TIME_LIMIT_MS)
        await self._world.record(self.instance, name, None, call)

    async def run_all(self):
        for name in self._jobs():
            if not (name == "erasure" and self._is_ahead_of_s3()):
                await self.run(name)

    @asynccontextmanager
    async def running(self, times, within_ms):
        """Run them at random moments beside the block, and let the last run finish after it."""
        stopped = asyncio.Event()

        async def repeat():
            for _ in range(2 * times):
                with suppress(TimeoutError):
                    pause_s = self._world.rng.expovariate(1000 * times / within_ms)
                    await asyncio.wait_for(stopped.wait(), pause_s)
                    return
                await self.run_all()

        task = asyncio.create_task(repeat())
        yield
        stopped.set()
        await task

    def _is_ahead_of_s3(self):
        """Erasure assumes that it is not, as it judges a blob's age by the time that S3 gives."""
        engine, link = self.instance
        return link.traits.shared and engine.clock.error_ms > HOUR_MS

    def _jobs(self):
        """Move tasks are left to the callers, who advance them in small steps."""
        engine, link = self.instance
        jobs = background_jobs(engine, Host(watch_task=None, payloads=link))
        return {job.name: job for job in jobs if job.name != "moves"}
