"""The last release consumes messages whose failures today's code has recorded."""

import json

from rowq.engine import Release, ReleaseOutcome


async def test_the_release_honours_a_release_and_delivers_a_rejected_message(versions, name, clock):
    old, new, dead = versions.old, versions.new, f"dead-{name}"
    await old.create(dead)
    policy = {"deadLetterTargetArn": f"arn:aws:sqs:us-east-1:1:{dead}", "maxReceiveCount": 9}
    await old.create(name, RedrivePolicy=json.dumps(policy))
    (message_id,) = await old.send(name, "poison")

    async def release(outcome, error, delay_s=0):
        (held,) = await old.engine.receive(name)
        releases = [Release(held.receipt_handle, ReleaseOutcome(outcome), error, delay_s)]
        assert await new.engine.release(name, releases) == [None]

    await release("DEFER", None, delay_s=5)
    assert await old.engine.receive(name) == []
    clock.advance(5_000)
    await release("RETRY", "first")
    assert (await old.engine.get_message(name, message_id)).receives == 1
    await release("RETRY", "second")
    (held,) = await new.engine.receive(name)
    await old.engine.change_visibility(name, [(held.receipt_handle, 60)])
    await new.engine.release(name, [Release(held.receipt_handle, ReleaseOutcome.REJECT, "third")])
    failures = (await new.engine.get_message(dead, message_id)).failures
    assert [each.error for each in failures] == ["first", "second", "third"]
    assert await old.drain(dead) == ["poison"]
