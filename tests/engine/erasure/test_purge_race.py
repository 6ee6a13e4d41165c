"""A process that does not yet know of a purge can still dead-letter a purged message."""

from unittest import mock

from rowq.store.payloads import Payload, Pointer
from rowq.store.payloads.names import seal_digest
from tests.engine.site import DAY, MINUTE, Site, both_kinds


@both_kinds
async def test_a_payload_outlives_a_dead_letter_that_escapes_a_purge(store, kind):
    stale, purger = await Site(store, kind).create(max_receives=1), Site(store, kind)
    payload = Payload(
        stale.name, stale.clock.now_ms() // 1000, 1, "0" * 64, seal_digest(stale.name, "seal")
    )
    body = Pointer("bucket", payload.key).body()
    await stale.send(body, payload_seal="seal")
    await stale.receive(visibility_s=0)
    await purger.engine.purge(stale.name)
    payloads = mock.AsyncMock()
    payloads.list.return_value = [payload.key]
    await purger.engine.erasure.run(purger.clock.now_ms() + MINUTE, payloads)
    if store.traits.shared:
        assert await stale.receive() == []
        assert await stale.drain(f"dead{kind}") == [body]
    assert not payloads.erase.called
    purger.clock.advance(DAY)
    await purger.engine.erasure.run(purger.clock.now_ms() + MINUTE, payloads)
    assert payloads.erase.called
