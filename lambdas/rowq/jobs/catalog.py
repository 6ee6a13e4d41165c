"""The list of background jobs."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from rowq.engine import Engine, gather_all
from rowq.store.payloads import Payloads

Step = Callable[[], Awaitable[None]]

# Each run of the cron job goes on this long past its end, so that no second falls between two runs.
CRON_OVERLAP_MS = 2_000


class Job(NamedTuple):
    name: str
    # How often a server runs it. The tick runs every job once a minute.
    interval_s: float
    # The argument is the time by which the job should stop. The next run does what is left.
    run: Callable[[int], Awaitable[None]]
    # A heavy job may keep the CPU and the store busy, so the tick starts the other jobs first.
    is_heavy: bool = False
    # Such a job maintains this process's own state. It also runs at shutdown, and in a server that
    # uses a deployed stack's tables.
    is_per_process: bool = False
    # Such a job waits for work that falls due, so one tick's run lasts until the next has begun.
    waits: bool = False


class Host(NamedTuple):
    """The steps that depend on where the jobs run. A job whose step is missing is left out."""

    # Makes sure that the move task with this source queue and id is being run.
    watch_task: Callable[[str, str], Awaitable[None]]
    payloads: Payloads
    maintain_store: Step | None = None
    sweep_payloads: Step | None = None
    start_pumps: Step | None = None
    publish_gauges: Step | None = None
    publish_topic_gauges: Step | None = None
    # How long the cron job may wait for an occurrence. It must exceed the time to its next run.
    cron_wait_ms: int = 0


def background_jobs(engine: Engine, host: Host) -> list[Job]:
    async def watch_tasks(until_ms: int) -> None:
        await gather_all([host.watch_task(*each) for each in await engine.moves.under_way()])

    async def run_cron(until_ms: int) -> None:
        await engine.cron.scheduler.run(until_ms + CRON_OVERLAP_MS, wait_ms=host.cron_wait_ms)

    def hosted(name: str, interval_s: float, step: Step | None, **traits: bool) -> list[Job]:
        return [Job(name, interval_s, lambda _: step(), **traits)] if step else []

    return [
        Job("cron", 1, run_cron, waits=True),
        Job("cron-erasure", 15, engine.cron.scheduler.erase_orphans, is_heavy=True),
        Job("moves", 10, watch_tasks),
        *hosted("pumps", 15, host.start_pumps),
        Job("inspection", 20, engine.maintenance.inspect_queues, is_heavy=True),
        Job("cleanup", 1, engine.maintenance.run_requested, is_heavy=True),
        Job("erasure", 15, partial(engine.erasure.run, payload_store=host.payloads), is_heavy=True),
        *hosted("store", 1, host.maintain_store, is_per_process=True),
        *hosted("payloads", 1, host.sweep_payloads, is_per_process=True),
        *hosted("gauges", 60, host.publish_gauges, is_heavy=True),
        *hosted("topic-gauges", 60, host.publish_topic_gauges, is_heavy=True),
    ]
