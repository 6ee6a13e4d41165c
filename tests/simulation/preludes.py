"""What a scenario does to its first queue before the callers start, and before any fault."""

import json

from tests.simulation.cloud import DAY_S
from tests.simulation.virtual_time import pass_ms

# With the engine's constants scaled down, this many rows stand for tens of thousands.
PILE = 24
PILE_RETENTION_S = 3_600


async def piles(caller, instance, jobs):
    """Each kind of row that cannot be delivered piles up, and a message waits behind the pile."""
    kinds = [_extended_leases, _exhausted_messages, _expired_messages, _cancelled_messages]
    for build in caller.rng.sample(kinds, len(kinds)):
        await build(caller, instance)
        await _send(caller, instance, group="last")
        receive = await caller.receive(instance, limit=10, visibility_s=30, wait_s=0)
        await jobs.run("cleanup")
        await caller.export(instance, page_size=1_000)
        if receive.answer:
            await caller.delete(instance, receive.answer)


async def old_messages(caller, instance, jobs):
    """They are older than the dead-letter queue's retention, and younger than their own queue's."""
    for _ in range(5):
        await caller.send(instance)
    await pass_ms(5 * DAY_S * 1000)


async def own_dead_letter_queue(caller, instance, jobs):
    policy = {"deadLetterTargetArn": f"arn:aws:sqs:::{caller.queue}", "maxReceiveCount": 1}
    await caller.configure(instance, {"RedrivePolicy": json.dumps(policy)})


async def _extended_leases(caller, instance):
    for deliveries in await _lease_a_pile(caller, instance, "extended"):
        await caller.change_visibility(instance, deliveries, visibility_s=600)
    await pass_ms(61_000)


async def _exhausted_messages(caller, instance):
    await _lease_a_pile(caller, instance, "exhausted")
    await pass_ms(61_000)


async def _expired_messages(caller, instance):
    """The delay keeps a standard queue's rows above the floor that hides other expired rows."""
    for number in range(PILE):
        await _send(caller, instance, group=f"expired-{number}", delay_s=900)
    await pass_ms((PILE_RETENTION_S + 60) * 1000)


async def _cancelled_messages(caller, instance):
    sends = [await _send(caller, instance, group="last") for _ in range(PILE)]
    # Last first, because cancelling a group's first message leaves no mark.
    for send in reversed(sends[1:]):
        await caller.cancel(instance, send.answer[0].message_id)
    await caller.consume(instance, limit=1, visibility_s=30, wait_s=0)


async def _lease_a_pile(caller, instance, label):
    receives = []
    for number in range(PILE):
        await _send(caller, instance, group=f"{label}-{number}")
        receives.append(await caller.receive(instance, limit=1, visibility_s=60, wait_s=0))
    return [receive.answer for receive in receives if receive.answer]


async def _send(caller, instance, *, group, delay_s=0):
    is_fifo = "FifoQueue" in caller.attributes
    fixed = {"group_id": group} if is_fifo else {"delay_s": delay_s}
    return await caller.send(instance, [caller.message(**fixed)])
