"""Listing queues, counting their messages, pausing and purging."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

from msgspec import Meta

import rowq
from rowq_cli import overview
from rowq_cli.console.calls.call import Call, QueueCall

# This is more queues than fit on a screen.
MAX_COUNTED = 100
CALLS_AT_ONCE = 16


class Service(Call):
    def run(self, client: rowq.Client) -> object:
        return {"endpoint": repr(client.transport).rpartition("@")[2]}


class Queues(Call):
    """Return only the names, because one read lists a thousand of them."""

    def run(self, client: rowq.Client) -> object:
        return [queue.name for queue in client.queues()]


class Count(Call):
    queues: Annotated[list[str], Meta(max_length=MAX_COUNTED)]
    # For these queues, also list the queues that use them as their dead-letter queue.
    with_sources: frozenset[str] = frozenset()

    def run(self, client: rowq.Client) -> object:
        with ThreadPoolExecutor(CALLS_AT_ONCE) as threads:
            return list(threads.map(self._count, map(client.queue, self.queues)))

    def _count(self, queue: rowq.Queue) -> object:
        try:
            counted = overview.summary_of(queue)._asdict()
        except rowq.Refused as error:
            return {"name": queue.name, "error": {"kind": type(error).__name__, "text": str(error)}}
        if queue.name in self.with_sources:
            counted["sources"] = []
            # The caller may have the right to count a queue and not to list its sources.
            with suppress(rowq.AccessDenied, rowq.QueueNotFound):
                counted["sources"] = [source.name for source in queue.sources()]
        return counted


class Pause(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.pause()


class Resume(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.resume()


class Purge(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.purge()
