"""The list of background jobs."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from rowq.engine import Engine
from rowq.engine.concurrency import side_by_side
from rowq.store.payloads import Payloads

Step = Callable[[], Awaitable[None]]


class Job(NamedTuple):
    name: str
    # How often a server runs it. The tick runs every job once a minute.
    interval_s: float
    # It is given the time by which it should stop. The next run does what is left.
    run: Callable[[int], Awaitable[None]]
    # It may keep the CPU and the store busy, so the tick gives the other jobs a head start.
    is_heavy: bool = False
    # It looks after this process's own state, so it also runs at shutdown and beside a stack.
    is_per_process: bool = False


class Host(NamedTuple):
    """The steps that depend on where the jobs run. A job whose step is missing is left out."""

    # Makes sure that the move task with this source queue and id is being run.
    watch_task: Callable[[str, str], Awaitable[None]]
    payloads: Payloads
    maintain_store: Step | None = None
    sweep_payloads: Step | None = None
    start_pumps: Step | None = None
    publish_gauges: Step | None = None


def background_jobs(engine: Engine, host: Host) -> list[Job]:
    async def watch_tasks(until_ms: int) -> None:
        await side_by_side([host.watch_task(*each) for each in await engine.moves.under_way()])

    def hosted(name: str, interval_s: float, step: Step | None, **traits: bool) -> list[Job]:
        return [Job(name, interval_s, lambda _: step(), **traits)] if step else []

    return [
        Job("moves", 10, watch_tasks),
        *hosted("pumps", 60, host.start_pumps),
        Job("inspection", 20, engine.maintenance.inspect_queues, is_heavy=True),
        Job("cleanup", 1, engine.maintenance.run_requested, is_heavy=True),
        Job("erasure", 15, partial(engine.erasure.run, payload_store=host.payloads), is_heavy=True),
        *hosted("store", 1, host.maintain_store, is_per_process=True),
        *hosted("payloads", 1, host.sweep_payloads, is_per_process=True),
        *hosted("gauges", 60, host.publish_gauges, is_heavy=True),
    ]
