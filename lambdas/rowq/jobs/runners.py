"""Running jobs. A failure is reported, and holds up no other job."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from rowq.engine import Engine
from rowq.jobs.catalog import Job

# How long one run of a job may take on a server.
RUN_MS = 15_000
HEAD_START_S = 10
# Only a job that waits may still be running when the next tick starts.
MAX_TICK_S = 57
# A job is asked to stop this long before it would be cut off.
STOP_MARGIN_S = 10


async def run_concurrently(engine: Engine, jobs: Sequence[Job], *, within_s: float) -> list[str]:
    """Run each job once, as the tick does. Returns the names of those that failed."""
    started_s, started_ms = asyncio.get_running_loop().time(), engine.clock.now_ms()

    def run(job: Job) -> asyncio.Task[bool]:
        limit_s = within_s if job.waits else min(within_s, MAX_TICK_S)
        until_ms = started_ms + round(max(limit_s / 2, limit_s - STOP_MARGIN_S) * 1000)
        return asyncio.create_task(_run(engine, job, until_ms, started_s + limit_s))

    def start(*, heavy: bool) -> dict[str, asyncio.Task[bool]]:
        return {job.name: run(job) for job in jobs if job.is_heavy == heavy}

    runs = start(heavy=False)
    if urgent := [runs[job.name] for job in jobs if not (job.is_heavy or job.waits)]:
        await asyncio.wait(urgent, timeout=HEAD_START_S)
    runs |= start(heavy=True)
    return [name for name, task in runs.items() if not await task]


async def run_in_order(engine: Engine, jobs: Sequence[Job]) -> None:
    """Run each job once, for a test. A failure is raised."""
    for job in jobs:
        await job.run(engine.clock.now_ms() + RUN_MS)


async def run_periodically(engine: Engine, jobs: Sequence[Job], stopping: asyncio.Event) -> None:
    """Run each job now and at its interval, as a server does, until `stopping` is set."""

    async def repeat(job: Job) -> None:
        while not stopping.is_set():
            until_ms = engine.clock.now_ms() + RUN_MS
            if await _run(engine, job, until_ms) and engine.clock.now_ms() >= until_ms:
                continue  # It ran out of time, so it has more to do.
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), job.interval_s)
        if job.is_per_process:
            await _run(engine, job, engine.clock.now_ms())

    loops = [asyncio.create_task(repeat(job)) for job in jobs]
    await stopping.wait()
    for job, loop in zip(jobs, loops, strict=True):
        if not job.is_per_process:
            loop.cancel()  # It is safe to interrupt, and the next start takes it up again.
    await asyncio.wait(loops)


async def _run(engine: Engine, job: Job, until_ms: int, deadline_s: float | None = None) -> bool:
    try:
        async with asyncio.timeout_at(deadline_s):
            await job.run(until_ms)
    except Exception as error:
        engine.errors.report(None, f"run the background job {job.name}", error)
        return False
    return True
