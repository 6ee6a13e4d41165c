"""What a filter may delete, and who may share a queue with one."""

import asyncio
import json

import pytest

from rowq.engine import Attribute
from rowq.engine.base.errors import InvalidParameterValue
from rowq.pump.consumers import Consumer
from rowq.pump.settings import Settings
from rowq.store.payloads import Pointer
from tests.pump.lambdas import Platform, arn
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms

POINTER = Pointer("bucket", "key").body()
MAIL = {"body": {"kind": ["mail"]}}
ACME = {"messageAttributes": {"tenant": {"stringValue": ["acme"]}}}


@pytest.mark.parametrize("queue", ["jobs", "jobs.fifo"])
@pytest.mark.parametrize(
    ("pattern", "tenant", "is_delivered"),
    [
        (MAIL, "other", True),
        ({"body": [{"prefix": "ERROR"}]}, "other", True),
        (MAIL | ACME, "acme", True),
        (MAIL | ACME, "other", False),
        ({"$or": [MAIL, ACME]}, "other", True),
        ({"$or": [MAIL | ACME, ACME]}, "other", False),
    ],
)
@simulated
async def test_a_pointer_passes_the_rules_on_the_body_only(queue, pattern, tenant, is_delivered):
    platform = Platform()
    function = await platform.consumer(queue, filters=(json.dumps(pattern),))
    attributes = {"tenant": Attribute("String", tenant)}
    await platform.send(POINTER, queue=queue, group_id="g", attributes=attributes)
    await pass_ms(3_000)
    assert (function.bodies, await platform.left(queue)) == ([POINTER] * is_delivered, 0)


@simulated
async def test_a_message_that_is_too_costly_to_match_is_delivered():
    platform = Platform()
    function = await platform.consumer(filters=('{"body": {"a": [{"wildcard": "*x*"}]}}',))
    await platform.send(json.dumps({"a": ["y"] * 150_000}))
    await pass_ms(2_000)
    assert len(function.bodies) == 1


@simulated
async def test_two_filtered_consumers_that_are_added_at_once_do_not_both_stay():
    platform = Platform()

    async def add(kind):
        settings = Settings(filters=(json.dumps({"body": {"kind": [kind]}}),))
        consumer = Consumer(queue_arn=arn("jobs"), function_arn=kind, settings=settings)
        await platform.consumers.put(consumer)

    results = await asyncio.gather(add("mail"), add("fax"), return_exceptions=True)
    refused = [each for each in results if isinstance(each, InvalidParameterValue)]
    assert len(await platform.consumers.all()) == 2 - len(refused) <= 1
