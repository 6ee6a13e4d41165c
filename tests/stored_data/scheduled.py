"""Cron jobs: one with its message in its record, and one with a larger message."""

from rowq.engine import CronJob

QUEUES = ["scheduled"]
JOBS = [
    CronJob("large", "@yearly", "x" * 500, paused=True),
    CronJob("small", "0 9 29 2 *", "small", "Europe/Berlin"),
]


async def fill(engine):
    await engine.create_queue("scheduled", {}, {})
    for job in JOBS:
        await engine.cron.put("scheduled", job)


async def check(engine):
    listed, _ = await engine.cron.page("scheduled")
    assert [each.job for each in listed] == JOBS
    assert await engine.cron.scheduler.next_due_ms() == listed[1].next_ms[0]
