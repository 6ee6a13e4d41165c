"""Everything goes wrong at once. `make soak ONLY=webhooks` runs more seeds."""

from itertools import pairwise
from random import Random

import pytest

from rowq.pump.webhooks.reply import Reply
from tests.simulation.link import Faults
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms
from tests.simulation.world import World
from tests.webhooks.simulated import OK, WebhookPlatform

FIFO = "jobs.fifo"
GROUPS = "abcdef"
ROUNDS = 8
TIMEOUT_S = 4
REPLIES = [*[OK] * 16, None, Reply(500, {}), Reply(429, {}), Reply(503, {"retry-after": "30"})]


@pytest.mark.parametrize("seed", range(2))
@simulated
async def test_nothing_is_lost_the_cap_holds_and_groups_keep_their_order(seed):
    rng = Random(seed)
    faults = Faults(throttle=0.02, lost_request=0.02, lost_answer=0.02, crash=0.003, stall=0.003)
    platform = WebhookPlatform(World(seed, faults=faults, skew_ms=900), mishaps=0.1)
    caps = {"jobs": rng.choice([2, 150]), FIFO: rng.choice([1, 3])}
    for queue, cap in caps.items():
        await platform.webhook(
            queue,
            lambda post: rng.choice(REPLIES),
            takes_ms=lambda: rng.choice([10, 300, TIMEOUT_S * 1000]),
            attributes={"VisibilityTimeout": rng.choice([0, 2, 20])},
            max_concurrency=cap,
            timeout_s=TIMEOUT_S,
        )
    for number in range(ROUNDS):
        await platform.send(*(f"{g}{number}" for g in GROUPS), delay_s=rng.choice([0, 0, 20]))
        for group in GROUPS:
            await platform.send(f"{group}{number}", queue=FIFO, group_id=group)
        if rng.random() < 0.3:
            await platform.webhooks.rotate(rng.choice(list(caps)), None, 0)
        await pass_ms(rng.choice([0, 1_000, 15_000]))

    for queue, cap in caps.items():
        await platform.drained(queue, within_ms=3 * 3_600_000)
        endpoint = platform.endpoints[queue]
        assert set(endpoint.accepted) == {f"{g}{n}" for g in GROUPS for n in range(ROUNDS)}
        assert endpoint.most_running <= cap
    for body in set(platform.endpoints["jobs"].accepted):
        posts = [post for post in platform.endpoints["jobs"].posts if post.body == body]
        assert all(one.ended_ms <= following.at_ms for one, following in pairwise(posts))
    for group in GROUPS:
        check_order([post for post in platform.endpoints[FIFO].posts if post.body[0] == group])


def check_order(posts):
    """A request repeats the one before it, or has the next message if that one was accepted."""
    accepted = set()
    for one, following in pairwise(posts):
        assert one.ended_ms <= following.at_ms
        if one.reply == OK:
            accepted.add(one.body)
        step = int(following.body[1:]) - int(one.body[1:])
        assert step == 0 or (step == 1 and one.body in accepted)
