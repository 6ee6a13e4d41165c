"""Messages with failures: one still in its queue, and one that was rejected."""

import json

from rowq.engine import Outgoing, Release, ReleaseOutcome

QUEUES = ["rejected", "retried"]
ERRORS = ["short", "long enough to be compressed " * 50]


async def fill(engine):
    policy = {"deadLetterTargetArn": "arn:aws:sqs:us-east-1:1:rejected", "maxReceiveCount": 9}
    await engine.create_queue("rejected", {}, {})
    await engine.create_queue("retried", {"RedrivePolicy": json.dumps(policy)}, {})
    for last in (ReleaseOutcome.REJECT, ReleaseOutcome.RETRY):
        await engine.send("retried", [Outgoing(last)], sender_id="maker")
        for outcome, error in zip((ReleaseOutcome.RETRY, last), ERRORS, strict=True):
            (held,) = await engine.receive("retried")
            await engine.release("retried", [Release(held.receipt_handle, outcome, error)])


async def check(engine, drain):
    for name in QUEUES:
        (message,) = (await engine.peek(name)).messages
        assert [each.error for each in message.failures] == ERRORS
        assert len(await drain(engine, name)) == 1
