"""SendMessage: validate a batch, drop the repeats within it, and store the rest."""

from collections.abc import Sequence

from rowq.engine.base.batches import merge_errors
from rowq.engine.base.errors import QueueError
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.model import validation
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.operations.deduplicate import DistinctBatch
from rowq.engine.queues.lifecycle import Lifecycle


async def send(
    lifecycle: Lifecycle,
    open_queue: OpenQueue,
    name: str,
    messages: Sequence[Outgoing],
    sender: str,
) -> list[Sent | QueueError]:
    record = await lifecycle.ready_for_sends(name)
    errors = validation.message_errors(record, messages)
    valid = [each for index, each in enumerate(messages) if index not in errors]
    record = await lifecycle.ready_for_tenants(record, valid)
    queue, batch = open_queue(record), DistinctBatch.of(record, valid, sender)
    sent = await queue.send(batch.messages)
    queue.notify_long_polls()
    return merge_errors(batch.results(sent), errors)
