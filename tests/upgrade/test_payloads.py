"""The last release moves a message without a record, and erasure must still spare its payload."""

from hashlib import sha256

import pytest

from rowq.engine.erasure.service import ROUND_INTERVAL_MS
from rowq.store.payloads import Payload, Pointer
from rowq.store.payloads.names import imprint_of
from tests.upgrade.test_shared_tables import dead_letter_queue, redrive_policy

CONTENT, SEAL = b"a payload", "0" * 32


async def send_payload(version, name, clock):
    digest = sha256(CONTENT).hexdigest()
    payload = Payload(name, clock.now_ms() // 1000, len(CONTENT), digest, imprint_of(name, SEAL))
    bucket = version.payloads.bucket
    version.session.client("s3").put_object(Bucket=bucket, Key=payload.key, Body=CONTENT)
    body = Pointer(bucket, payload.key).body()
    await version.send(name, body, payload_seal=SEAL)
    return body


async def payloads_after_erasure(new, clock):
    clock.advance(ROUND_INTERVAL_MS)
    await new.run_jobs()
    return len(await new.payloads.list(after="", limit=10))


@pytest.mark.parametrize("redrives", [False, True], ids=["dead-lettered", "redriven"])
async def test_a_payload_outlives_a_message_that_the_release_has_moved(
    versions, name, clock, redrives
):
    old, new, dead = versions.old, versions.new, dead_letter_queue(name)
    await new.create(dead)
    await new.create(name, RedrivePolicy=redrive_policy(name))
    body = await send_payload(new, name, clock)
    assert len(await old.engine.receive(name, visibility_s=0)) == 1
    assert await old.engine.receive(name) == []
    assert await payloads_after_erasure(new, clock) == 1
    if redrives:
        task = await old.engine.moves.start(dead, old.modules.engine.Order())
        await old.engine.moves.advance(dead, task.id, for_ms=10_000)
        assert await payloads_after_erasure(new, clock) == 1
    assert await old.drain(name if redrives else dead) == [body]
    # Nothing records where the release's redrive took it, so that payload is left to its lifetime.
    assert await payloads_after_erasure(new, clock) == redrives


async def test_a_payload_and_a_body_that_the_release_stored_outlive_their_messages(
    versions, name, clock
):
    old, new, large = versions.old, versions.new, "l" * 17_000
    await old.create(name)
    pointer = await send_payload(old, name, clock)
    await old.send(name, large)
    assert await payloads_after_erasure(new, clock) == 1
    assert await new.drain(name) == [pointer, large]
