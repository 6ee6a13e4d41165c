"""Records that a later release has written."""

import json

import pytest

from rowq.store import Key, NewerFormat, Put, Table
from tests.engine.site import SECOND, Site

RECORD = Key(Table.QUEUES, "jobs#", "record")


async def rewrite(site, attributes, **fields):
    item = await site.store.get(RECORD)
    record = json.loads(item["record"]) | fields
    record["lanes"]["hot_tenant"] = 3
    await site.store.write(Put(RECORD, {**item, **attributes, "record": json.dumps(record)}))
    site.clock.advance(SECOND)


async def test_unknown_fields_are_kept_and_written_back(store):
    site = await Site(store).create()
    await rewrite(site, {"format": 2, "hint": "kept"}, archive={"days": 3})
    await site.send("works")
    await site.engine.set_attributes("jobs", {"VisibilityTimeout": "5"})
    assert await site.drain() == ["works"]
    item = await store.get(RECORD)
    record = json.loads(item["record"])
    assert (item["format"], item["hint"], record["archive"]) == (2, "kept", {"days": 3})
    assert record["lanes"]["hot_tenant"] == 3


async def test_a_queue_that_requires_an_unknown_feature_is_refused(store):
    site = await Site(store).create()
    await rewrite(site, {"format": 2}, requires=["rate-limit"])
    for call in (site.receive(), site.send("refused"), site.engine.purge("jobs")):
        with pytest.raises(NewerFormat, match=r"jobs uses rate-limit, .* Upgrade rowq"):
            await call


async def test_a_queue_in_a_newer_format_is_refused(store):
    site = await Site(store).create()
    await rewrite(site, {"format": 3})
    with pytest.raises(NewerFormat, match="Upgrade rowq"):
        await site.receive()


async def test_an_ordinary_queue_stays_in_the_format_that_the_first_release_reads(store):
    site = await Site(store).create()
    await site.engine.set_attributes("jobs", {"VisibilityTimeout": "5"})
    assert (await store.get(RECORD))["format"] == 1
