"""What cron jobs cost, in write units, and how long a minute with 10,000 due takes. Simulated."""

from collections.abc import Iterator

from benchmarks.cost import FIFO_ATTRIBUTES, QUEUE
from benchmarks.figures import Figure
from rowq.engine import CronJob, Engine
from rowq.engine.base.concurrency import gather_in_chunks
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms, true_ms

BUDGET = 6.5
OCCURRENCES = 100
JOBS = 10_000
MINUTE_MS, DAY_MS = 60_000, 86_400_000
BODY = "x" * 200


async def cost_of_an_occurrence(*, fifo: bool = False) -> float:
    """Each is sent, received and deleted alone, by a scheduler that runs for a minute at a time."""
    world, name = worlds.World(), QUEUE + ".fifo" * fifo
    engine = world.instance().engine
    await engine.create_queue(name, FIFO_ATTRIBUTES if fifo else {}, {})
    await engine.cron.put(name, CronJob("job", "every 1s", BODY))
    await engine.cron.scheduler.run(engine.clock.now_ms() + 1)
    before, received = world.cloud.bill.total, 0
    while received < OCCURRENCES:
        await engine.cron.scheduler.run(engine.clock.now_ms() + MINUTE_MS, wait_ms=MINUTE_MS)
        await engine.cron.put(name, CronJob("job", "every 1s", BODY))
        while deliveries := await engine.receive(name):
            received += len(await engine.delete(name, [deliveries[0].receipt_handle]))
    return (world.cloud.bill.total - before) / received


async def cost_of_a_tick(world: worlds.World, engine: Engine) -> float:
    before, until_ms = world.cloud.bill.total, engine.clock.now_ms() + MINUTE_MS
    await engine.cron.scheduler.run(until_ms, wait_ms=MINUTE_MS)
    await engine.cron.scheduler.erase_orphans(until_ms)
    return world.cloud.bill.total - before


async def many_queues(count: int) -> float:
    """A tick when each queue has a job that is not due, and another queue has just been deleted."""
    world = worlds.World()
    admin, tick = world.instance().engine, world.instance().engine
    for number in range(count):
        await admin.create_queue(f"queue{number}", {}, {})
        await admin.cron.put(f"queue{number}", CronJob("job", "@yearly", BODY))
    for _ in range(3):
        await cost_of_a_tick(world, tick)
        await pass_ms(MINUTE_MS)
    await admin.create_queue("other", {}, {})
    await admin.delete_queue("other")
    return await cost_of_a_tick(world, tick)


async def many_jobs(count: int) -> dict[str, float]:
    world = worlds.World()
    admin, tick = world.instance().engine, world.instance().engine
    await admin.create_queue(QUEUE, {}, {})
    puts = [
        lambda number=number: admin.cron.put(QUEUE, CronJob(f"job{number}", "0 0 * * *", BODY))
        for number in range(count)
    ]
    await gather_in_chunks(puts, 2)
    cold = await cost_of_a_tick(world, tick)
    await pass_ms(MINUTE_MS)
    cold += await cost_of_a_tick(world, tick)
    await pass_ms(MINUTE_MS)
    idle = await cost_of_a_tick(world, tick)
    await pass_ms(DAY_MS - true_ms() % DAY_MS)
    started_ms = true_ms()
    hot = await cost_of_a_tick(world, tick)
    taken_s, bodies = (true_ms() - started_ms) / 1000, 0
    while deliveries := await tick.receive(QUEUE, limit=10):
        bodies += len(await tick.delete(QUEUE, [each.receipt_handle for each in deliveries]))
    return {"cold": cold, "idle": idle, "hot": hot, "taken_s": taken_s, "sent": bodies}


def run() -> Iterator[Figure]:
    yield Figure("an occurrence", worlds.run(cost_of_an_occurrence()), at_most=BUDGET)
    yield Figure("an occurrence, FIFO", worlds.run(cost_of_an_occurrence(fifo=True)))
    found = worlds.run(many_jobs(JOBS))
    yield Figure("10,000 jobs: a tick with none due", found["idle"], at_most=1)
    yield Figure("1,000 queues with a job: a tick with none due", worlds.run(many_queues(1_000)))
    yield Figure("10,000 jobs: a cold start", found["cold"])
    yield Figure("10,000 jobs: sending each, all due", found["hot"] / found["sent"], at_most=BUDGET)
    yield Figure("10,000 jobs: seconds to send all", found["taken_s"], at_most=60)
