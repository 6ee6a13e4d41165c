"""A message costs no more when it is posted to a webhook than when it is pushed to a function."""

import asyncio

from benchmarks.cost import SENDER
from rowq.engine import Outgoing
from rowq_cli.cost import billing
from tests.pump.lambdas import Platform
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms
from tests.webhooks.simulated import WebhookPlatform


async def cost_in_tens(*, has_webhook):
    platform = WebhookPlatform() if has_webhook else Platform()
    if has_webhook:
        await platform.webhook("jobs", takes_ms=200, max_concurrency=1_000)
    else:
        await platform.consumer("jobs", batch_size=10)
    cloud, engine = platform.world.cloud, platform.world.instance().engine
    cloud.bill = billing.Bill()
    async with asyncio.TaskGroup() as sends:
        for _ in range(100):
            sends.create_task(engine.send("jobs", [Outgoing("x" * 200)] * 10, sender_id=SENDER))
            await pass_ms(100)
    while any(platform.pumps.values()):
        await pass_ms(100)
    cost = cloud.bill.total
    assert not await platform.left("jobs")
    return cost


def test_messages_sent_in_tens_cost_no_more_than_a_push_consumers():
    posted, pushed = (worlds.run(cost_in_tens(has_webhook=each)) for each in (True, False))
    assert posted <= pushed
