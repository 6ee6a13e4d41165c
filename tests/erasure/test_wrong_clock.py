"""Erasure by a clock that is far ahead leaves no message without its body."""

from tests.engine.site import DAY, MINUTE, Site, both_kinds


@both_kinds
async def test_a_message_that_seemed_expired_goes_with_its_body(store, kind):
    site = await Site(store, kind).create()
    await site.send("l" * 20_000)
    site.clock.advance(5 * DAY)
    await site.engine.erasure.run(site.clock.now_ms() + MINUTE)
    assert await store.list_blobs("", after="", limit=10) == []
    site.clock.advance(-5 * DAY)
    await site.send("after")
    assert [each.body for each in (await site.engine.peek(site.name)).messages] == ["after"]
    assert await site.drain() == ["after"]
    assert site.engine.errors.total == 0
