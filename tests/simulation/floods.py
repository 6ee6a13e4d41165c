"""Fair queues: scenarios in which tenants flood a queue, and the check that others are served."""

from dataclasses import replace

from tests.simulation.scenarios import EAGER_PARKING, HOT_LANES, MIXED, Scenario
from tests.simulation.virtual_time import pass_ms

FLOODS = ("flood-a", "flood-b", "flood-c")
QUIET = tuple(f"quiet-{number}" for number in range(60))
MOST_RECEIVES = 20


async def three_floods(caller, instance, jobs):
    """They last for two seconds."""
    for _ in range(8):
        for flood in FLOODS:
            await caller.send(instance, [caller.message(group_id=flood) for _ in range(10)])
        await pass_ms(250)


def waits_behind_a_flood(queue):
    """A receive that serves only floods passes over every quiet message that is available."""
    for life in queue.lives.values():
        if life.message.group_id in QUIET:
            passing = [
                receive
                for receive in queue.receives
                if receive.answer
                and all(
                    each.system_attributes["MessageGroupId"] in FLOODS for each in receive.answer
                )
                and queue.was_available(life, receive.start, receive.end)
            ]
            if len(passing) >= MOST_RECEIVES:
                yield life.id, life.send, passing[0], passing[-1]


CHECKS = [waits_behind_a_flood]

# With the engine's constants scaled down, tenants change lanes all the time.
RESTLESS = {
    "fairness.backlogs.FLOOD_MESSAGES": 2,
    "fairness.placement.HOLD_MS": 200,
    "fairness.tenant_lanes.FRESH_MESSAGES": 4,
}
FLOODED = [
    Scenario(
        "floods",
        weights={"send": 6, "consume": 20},
        second_share=0,
        prelude=three_floods,
        groups=QUIET + FLOODS * 20,
        bursts=1,
        batches=(1,),
        sizes=(10,),
        delays_s=(0,),
        visibilities_s=(30,),
        pauses_ms=(10, 100),
    ),
    replace(
        HOT_LANES,
        name="tenants changing lanes",
        weights={**MIXED.weights, "consume": 10},
        transactions=0.2,
        operations_per_burst=80,
        groups=(None, *"aaabbcdefg"),
        knobs={**HOT_LANES.knobs, **EAGER_PARKING, **RESTLESS},
    ),
]
