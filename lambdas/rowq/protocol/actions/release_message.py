"""ReleaseMessage and ReleaseMessageBatch."""

from functools import partial

from rowq.engine import InvalidParameterValue, Release, ReleaseOutcome
from rowq.protocol.actions.batches import run_batch, single_result
from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members


async def release_message(call: Call) -> None:
    single_result(await call.engine.release(call.queue, [_release(call.input)]))


async def release_message_batch(call: Call) -> Members:
    return await run_batch(call, _release, partial(call.engine.release, call.queue))


def _release(entry: Members) -> Release:
    outcome = entry.get("Outcome", ReleaseOutcome.RETRY)
    if outcome not in ReleaseOutcome.__members__:
        raise InvalidParameterValue.of(
            "Outcome", outcome, f"Must be {' or '.join(ReleaseOutcome)}."
        )
    return Release(
        entry["ReceiptHandle"],
        ReleaseOutcome(outcome),
        entry.get("Error"),
        entry.get("DelaySeconds", 0),
    )
