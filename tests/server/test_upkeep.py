import asyncio

from rowq.engine import Engine
from rowq.jobs import Job, run_periodically
from rowq.store import StoreError
from rowq.store.sqlite import SqliteStore


async def test_a_job_outlives_faults_which_are_reported_and_runs_once_more_after_a_stop(caplog):
    engine, stopping, runs = Engine(SqliteStore(None)), asyncio.Event(), []

    async def fail(until_ms):
        runs.append("last" if stopping.is_set() else "regular")
        if len(runs) == 3:
            stopping.set()
        raise StoreError("The disk is full.")

    async def hang(until_ms):
        await asyncio.Event().wait()

    jobs = [Job("store", 0, fail, is_per_process=True), Job("cleanup", 0, hang)]
    await run_periodically(engine, jobs, stopping)
    assert runs == ["regular", "regular", "regular", "last"]
    assert engine.errors.total == 4
    assert "Could not run the background job store: StoreError('The disk is full.')" in caplog.text
    await engine.store.once.close()
