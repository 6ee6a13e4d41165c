"""Deleting the failure reports of messages that are gone, in a store where deleting is cheap."""

import asyncio
from functools import partial

from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.failures.reports import delete_reports
from rowq.engine.queues.repository import QueueRepository
from rowq.engine.timeline.erasure_candidates import ErasureCandidates

MESSAGES_AT_ONCE = 50


async def erase_reports(
    queues: QueueRepository, candidates: ErasureCandidates, open_queue: OpenQueue
) -> None:
    """Look at the messages that may have left since the last call."""

    async def erase_if_gone(name: str, stored_id: str) -> None:
        await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
        if (record := await queues.find(name)) is None:
            return
        queue = open_queue(record)
        try:
            message = await queue.find(stored_id)
        except TryAgain:
            candidates.add_reports(name, stored_id)
            return
        if message is None:
            await delete_reports(queue, stored_id)
        elif not (message.lease and message.lease.has_reports):
            # A release failed after writing its report, so the message's removal will not be noted.
            candidates.add_reports(name, stored_id)

    suspects = candidates.take_reports()
    await gather_in_chunks([partial(erase_if_gone, *each) for each in suspects], MESSAGES_AT_ONCE)
