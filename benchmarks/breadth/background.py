"""Work that no request waits for: simulated pumps, move tasks and periodic jobs."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from typing import Any
from unittest.mock import patch

from benchmarks import cron
from benchmarks.breadth.cases import FLAT, LINEAR, Case, Interface
from benchmarks.breadth.site import DEAD, NO_MATCH, Site
from benchmarks.cost import SENDER
from rowq.engine import Change, Outgoing
from rowq.jobs.queue_gauges import QueueGauges
from tests.pump import lambdas
from tests.simulation import world
from tests.simulation.virtual_time import pass_ms
from tests.webhooks.simulated import WebhookPlatform

Act = Callable[[], object]


def _feed(bodies: list[Any], queue: str = "jobs", *, group_id: Any = None, **settings: Any) -> Act:
    """From the sends until the last message is deleted."""

    async def feed() -> None:
        platform = lambdas.Platform()
        platform.world.cloud.lift_limits()
        await platform.consumer(queue, **settings)
        await platform.send(*bodies, queue=queue, group_id=group_id)
        await pass_ms(1_000)
        while any(platform.pumps.values()) or await platform.left(queue):
            await pass_ms(1_000)

    return lambda: world.run(feed())


def _post(bodies: list[Any], queue: str = "jobs", *, group_id: Any = None) -> Act:
    """As `_feed`, but to a webhook."""

    async def post() -> None:
        platform = WebhookPlatform()
        platform.world.cloud.lift_limits()
        await platform.webhook(queue)
        await platform.send(*bodies, queue=queue, group_id=group_id)
        await platform.drained(queue)

    return lambda: world.run(post())


def _many(s: Site) -> list[int]:
    return list(range(2 * s.size.messages))


def _fail_half(call: lambdas.Call) -> Any:
    records = call.event["Records"][::2]
    failed = [each for each in records if each["attributes"]["ApproximateReceiveCount"] == "1"]
    return {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record in failed]}


def _feed_with_failures(s: Site) -> Act:
    feed = _feed(_many(s), **_ONE_BATCH, **_FAILING)

    def act() -> None:
        with redirect_stderr(StringIO()):  # The pump logs a line for each failure.
            feed()

    return act


def _idle_tick(s: Site) -> Act:
    async def tick() -> None:
        platform = lambdas.Platform()
        platform.world.cloud.lift_limits()
        await asyncio.gather(*(platform.consumer(f"queue-{n}") for n in range(s.size.queues)))
        await pass_ms(60_000)

    return lambda: world.run(tick())


_ONE_BATCH = {"batch_size": 10_000, "window_s": 20}
_FAILING = {"handle": _fail_half, "reports_failures": True, "attributes": {"VisibilityTimeout": 5}}
PUMP = Interface(
    "pump",
    [
        Case("feed", LINEAR, lambda s: _feed(_many(s))),
        Case("feed, one large batch", LINEAR, lambda s: _feed(_many(s), **_ONE_BATCH)),
        Case("feed, large bodies", LINEAR, lambda s: _feed([s.body] * 10)),
        Case("feed, one group", LINEAR, lambda s: _feed(_many(s), "jobs.fifo", group_id="group")),
        Case("filter", LINEAR, lambda s: _feed(_many(s), filters=(NO_MATCH,))),
        Case("fail, half of a batch", LINEAR, _feed_with_failures),
        Case("post", LINEAR, lambda s: _post(_many(s))),
        Case("post, large bodies", LINEAR, lambda s: _post([s.body] * 10)),
        Case("post, one group", LINEAR, lambda s: _post(_many(s), "jobs.fifo", group_id="group")),
        Case("tick, many consumers", LINEAR, _idle_tick),
    ],
)


def _redrive(s: Site, source: Any = None, *, fifo: bool = False, **order: Any) -> Act:
    """The site runs a task that has no rate to its end before it answers."""
    source = source or s.dead_letters(fifo=fifo)
    redrive = partial(source.redrive, to=s.new_queue(fifo=fifo), **order)

    def act() -> None:
        if (task := redrive().wait()).status != "COMPLETED":
            raise RuntimeError(task)

    return act


def _by_ids(s: Site, count: int) -> Act:
    source = s.client.queue(DEAD)
    return _redrive(s, source, ids=[source.send("last").id for _ in range(count)])


_MAIL = json.dumps({"body": {"kind": ["mail"]}})
REDRIVE = Interface(
    "redrive",
    [
        Case("everything", LINEAR, _redrive),
        Case("everything, FIFO", LINEAR, partial(_redrive, fifo=True)),
        Case("by filter", LINEAR, partial(_redrive, filter=_MAIL)),
        Case(
            "by filter, no match",
            LINEAR,
            lambda s: _redrive(s, s.client.queue(DEAD), filter=NO_MATCH),
        ),
        Case("by ids", LINEAR, lambda s: _by_ids(s, s.size.items)),
        Case("by ids, one of many", FLAT, lambda s: _by_ids(s, 1)),
        Case("dry run", LINEAR, partial(_redrive, dry_run=True)),
    ],
)


def _count_changes(s: Site) -> Act:
    async def sends() -> list[Change]:
        simulated = world.World()
        simulated.cloud.lift_limits()
        engine = simulated.instance().engine
        await engine.create_queue("jobs", {}, {})
        for _ in range(s.size.messages):
            await engine.send("jobs", [Outgoing("x")], sender_id=SENDER)
        return simulated.cloud.stream

    changes = world.run(sends())
    return lambda: s.wait(s.engine.count_changes(changes))


def _cron_jobs(s: Site) -> Act:
    return lambda: world.run(cron.many_jobs(s.size.messages))


def _gauges(s: Site) -> Act:
    def publish() -> None:
        with patch.dict(os.environ, ROWQ_DEPLOYMENT="production"), redirect_stdout(StringIO()):
            s.wait(QueueGauges(s.engine).run())

    return publish


JOBS = Interface(
    "background jobs",
    [
        Case("count, a batch of the stream", LINEAR, _count_changes),
        Case("cron, many jobs due at once", LINEAR, _cron_jobs),
        Case("gauges", LINEAR, _gauges),
        Case("upkeep", LINEAR, lambda s: lambda: s.wait(s.engine.run_maintenance())),
    ],
)
