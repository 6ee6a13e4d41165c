"""ChangeMessageVisibility and ChangeMessageVisibilityBatch."""

from functools import partial

from rowq.engine import MissingParameter
from rowq.protocol.actions.batches import run_batch, single_result
from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members


async def change_message_visibility(call: Call) -> None:
    single_result(await call.engine.change_visibility(call.queue, [_change(call.input)]))


async def change_message_visibility_batch(call: Call) -> Members:
    return await run_batch(call, _change, partial(call.engine.change_visibility, call.queue))


def _change(entry: Members) -> tuple[str, int]:
    if "VisibilityTimeout" not in entry:
        raise MissingParameter("VisibilityTimeout")
    return entry["ReceiptHandle"], entry["VisibilityTimeout"]
