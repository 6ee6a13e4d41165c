"""No input is a fault of the server. `World.raw` holds every answer to that."""

import asyncio
import json
from functools import cache
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rowq.protocol.actions import BY_NAME
from tests.behaviour.clients import ITEM_NAMES
from tests.fuzzing.feature_targets import FEATURE_TARGETS
from tests.fuzzing.feature_world import FeatureWorld
from tests.fuzzing.file_targets import FILE_TARGETS
from tests.fuzzing.strategies import damaged, known_values, members_like, seeded
from tests.fuzzing.targets import TARGETS
from tests.fuzzing.world import World, filled_world

ALL_TARGETS = TARGETS | FEATURE_TARGETS | FILE_TARGETS
# These go to several actions or queues, and each specimen suits only some of them.
SHARED_SPECIMENS = {"listing token", "decoded listing token", "archived message id"}


@cache
def sample(kind):
    """A world to take ids and handles from."""

    async def build():
        async with filled_world(kind) as world:
            return world

    return asyncio.run(build())


def parameters(value, shape, name):
    """The Query protocol's form of a value, as near as junk allows."""
    stem = name.rpartition(".")[0]
    item = f"{stem}.{ITEM_NAMES[shape.name]}" if shape.name in ITEM_NAMES else name.rstrip("s")
    if shape.type == "structure" and isinstance(value, dict):
        for part, member in value.items():
            yield from parameters(member, shape.members.get(part, shape), f"{name}.{part}")
    elif shape.type == "list" and isinstance(value, list):
        for number, member in enumerate(value, 1):
            yield from parameters(member, shape.members["member"], f"{item}.{number}")
    elif shape.type == "map" and isinstance(value, dict):
        for number, (key, member) in enumerate(value.items(), 1):
            yield f"{item}.{number}.{'Key' if shape.name == 'TagMap' else 'Name'}"[1:], str(key)
            yield from parameters(member, shape.members["value"], f"{item}.{number}.Value")
    else:
        yield name[1:], value if isinstance(value, str) else json.dumps(value)


@pytest.mark.parametrize("action", sorted(BY_NAME))
def test_any_request_in_either_protocol_is_served_or_refused(action):
    operation = BY_NAME[action].operation
    kind = World if operation.target.startswith("AmazonSQS") else FeatureWorld
    known = known_values(sample(kind))
    requests = st.lists(members_like(operation.input, known), min_size=4, max_size=4)

    async def attempt(requests):
        async with filled_world(kind) as world:
            for members in requests:
                pairs = [("Action", action), *parameters(members, operation.input, "")]
                await world.raw(urlencode(pairs, errors="surrogatepass").encode(), {})
                await world.raw(json.dumps(members).encode(), {"x-amz-target": operation.target})

    @seeded(6)
    @given(requests)
    def check(requests):
        asyncio.run(attempt(requests))

    check()


@pytest.mark.parametrize("name", ALL_TARGETS)
def test_damaged_text_is_served_or_refused(name):
    target, kind = ALL_TARGETS[name], World if name in TARGETS else FeatureWorld
    # A world with every feature takes longer to fill, so each one is given more texts.
    worlds, size = (10, 4) if kind is World else (3, 12)

    async def attempt(texts):
        async with filled_world(kind) as world:
            for text in texts:
                await target.attempt(world, text)

    @seeded(worlds)
    @given(st.lists(damaged(target.specimens(sample(kind))), min_size=size, max_size=size))
    def check(texts):
        asyncio.run(attempt(texts))

    check()


@pytest.mark.parametrize("name", TARGETS)
async def test_an_archive_makes_no_specimen_a_fault(name):
    """A handle is also sealed for a queue of the other type, whose archive must not read it."""
    async with filled_world(FeatureWorld) as world:
        for text in TARGETS[name].specimens(world):
            await TARGETS[name].attempt(world, text)


@pytest.mark.parametrize("name", sorted(ALL_TARGETS.keys() - TARGETS.keys() - SHARED_SPECIMENS))
async def test_a_specimen_is_served(name):
    """Otherwise its damaged forms would all stop at the same early check."""
    target = ALL_TARGETS[name]
    async with filled_world(FeatureWorld) as world:
        for text in target.specimens(world):
            await target.attempt(world, text)
        assert world.refusals == []


@seeded(30)
@given(
    st.text(st.sampled_from("a=_+%&;3D \t\r\né😀"), min_size=1), st.sampled_from(["", "= \t\r\n"])
)
def test_a_form_carries_any_body_unchanged(body, left_bare):
    async def attempt():
        async with filled_world() as world:
            form = f"Action=SendMessage&QueueUrl=dead&MessageBody={quote(body, left_bare)}"
            await world.raw(form.encode(), {})
            page = await world.call("PeekMessages", QueueUrl="dead")
            assert body in [each["Body"] for each in page["Messages"]]

    asyncio.run(attempt())
