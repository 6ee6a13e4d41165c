"""Restored tables can hold messages whose bodies have been erased since."""

import pytest

from rowq.engine import Engine
from rowq.store import StoreError
from tests.engine.site import MINUTE, Site, both_kinds


@both_kinds
async def test_only_a_stacks_own_functions_drop_a_message_without_a_body(memory, kind, caplog):
    site = await Site(memory, kind).create()
    for number in range(30):
        await site.send(str(number).ljust(20_000))
    for blob in await memory.list_blobs("15d/", after="", limit=100):
        await memory.delete_blob(blob.name)
    await site.send("intact")
    with pytest.raises(StoreError, match="is missing"):
        await site.receive(1)

    site.engine = Engine(memory, clock=site.clock, drops_erased=True)
    site.clock.advance(MINUTE)
    assert await site.bodies(1) == ["intact"]
    assert f"so it was dropped (queue {site.name})" in caplog.text
    assert (await site.engine.counts(site.name))[:3] == (0, 1, 0)
