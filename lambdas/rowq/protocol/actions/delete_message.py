"""DeleteMessage and DeleteMessageBatch."""

from functools import partial
from operator import itemgetter

from rowq.engine import QueueError
from rowq.protocol.actions.batches import run_batch, single_result
from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members
from rowq.protocol.traffic import Traffic


async def delete_message(call: Call) -> None:
    single_result(await _delete(call, [call.input["ReceiptHandle"]]))


async def delete_message_batch(call: Call) -> Members:
    return await run_batch(call, itemgetter("ReceiptHandle"), partial(_delete, call))


async def _delete(call: Call, handles: list[str]) -> list[QueueError | None]:
    latest_lease_only = call.input.get("LatestLeaseOnly", False)
    outcomes = await call.engine.delete(call.queue, handles, latest_lease_only=latest_lease_only)
    call.traffic = Traffic(deleted=outcomes.count(None))
    return outcomes
