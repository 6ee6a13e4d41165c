"""Deletes the messages that a worker has processed, in batches."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from rowq.client.aio import runtime
from rowq.client.aio.message import Message
from rowq.client.aio.queue import Queue
from rowq.client.errors import BatchError
from rowq.engine import MAX_BATCH

log = logging.getLogger("rowq.worker")


class Deleter:
    """No message waits for a batch to fill. A batch is what finished during the last request.

    `on_start` and `on_done` are told each request's queue, and its number of messages.
    """

    def __init__(
        self, on_start: Callable[[Queue, int], object], on_done: Callable[[Queue, int], object]
    ) -> None:
        self._on_start, self._on_done = on_start, on_done
        self._waiting = runtime.Mailbox[Message | None]()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with runtime.Pool(1, "rowq-deleter") as pool:
            pool.submit(self._run)
            try:
                yield
            finally:
                self._waiting.put(None)

    def add(self, message: Message) -> None:
        self._waiting.put(message)

    async def _run(self) -> None:
        taken: list[Message | None] = []
        while None not in taken:
            taken = await self._waiting.take()
            by_queue = defaultdict(list)
            for message in filter(None, taken):
                by_queue[message.queue].append(message)
            batches = [
                messages[start : start + MAX_BATCH]
                for messages in by_queue.values()
                for start in range(0, len(messages), MAX_BATCH)
            ]
            if batches:
                await runtime.run_all(self._delete, batches)

    async def _delete(self, batch: list[Message]) -> None:
        queue = batch[0].queue
        self._on_start(queue, len(batch))
        try:
            # Deleting under another consumer's lease would make its transaction fail.
            await queue.delete_many(batch, latest_lease_only=True)
        except BatchError as failed:
            for _, message, error in failed.failures:
                log.warning("%s on %s may be delivered again: %s", message.id, queue.name, error)
        except Exception:
            # If this loop ended, the worker would wait for it for ever.
            log.exception("%d messages on %s may be delivered again", len(batch), queue.name)
        finally:
            self._on_done(queue, len(batch))
