"""What a change to a queue's group limits needs, besides the write of its record."""

from collections.abc import Mapping
from contextlib import aclosing

from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.attribute_table import GROUP_LIMITS
from rowq.engine.model.attributes import invalid
from rowq.engine.queues.cleanup_requests import CleanupRequests, Need
from rowq.engine.standard.iterate import iterate_rows


async def check_can_limit_groups(queue: QueueType, changes: Mapping[str, str]) -> None:
    """A standard queue must be empty, because group limits do not cover its ordinary lanes.

    A message that is sent during the change may go to such a lane. It is delivered with no limit.
    """
    turned_on = [name for name in GROUP_LIMITS if changes.get(name)]
    if not turned_on or queue.record.is_fifo or queue.record.has_group_limits:
        return
    async with aclosing(iterate_rows(queue, None, "", "~")) as entries:
        async for _, message in entries:
            if message:
                raise invalid(
                    turned_on[0],
                    "A standard queue that has no group limit can be given one only while the "
                    "queue is empty, because the limit could not apply to the messages that it "
                    "holds. Drain it, or move the messages to a new queue that has the limit.",
                )


async def reschedule_groups(
    queue: QueueType, changes: Mapping[str, str], requests: CleanupRequests
) -> None:
    """Waiting groups have due times from the old limits, so ask a job to recompute them."""
    record = queue.record
    if (record.is_fifo or record.has_group_lanes) and not changes.keys().isdisjoint(GROUP_LIMITS):
        await requests.renew(queue.name, Need.CORRECT_DATES)
