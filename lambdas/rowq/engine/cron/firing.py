"""Sending the due occurrences of a few jobs of one queue, in one transaction."""

import logging
from collections.abc import Sequence
from functools import partial

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import QueueDoesNotExist, QueueError, TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.cron.job import message_for
from rowq.engine.cron.progress import Progress
from rowq.engine.cron.records import MAX_ERROR_CHARACTERS, JobId, Record
from rowq.engine.cron.removal import new_revision, remove_orphans
from rowq.engine.cron.target import Target, Targets, check_message, occurrences_at_once
from rowq.engine.cron.timetable import Timetable, read_content
from rowq.engine.model.contents import Content
from rowq.engine.model.messages import Outgoing
from rowq.engine.topics.errors import NotFound
from rowq.store import Conflict, StoreError, Throttled, Uncertain

# An occurrence that is later than this has been missed. A shared store allows for two lost ticks.
GRACE_MS = 10_000
SHARED_GRACE_MS = 200_000
RETRY_MS = 2_000
# For a failure that will last until somebody changes the job, its queue or a permission.
LONG_RETRY_MS = 30_000

_TEMPORARY = (Throttled, Conflict, Uncertain, TryAgain)

log = logging.getLogger(__name__)


class Firing:
    def __init__(self, context: EngineContext, targets: Targets, timetable: Timetable) -> None:
        self._context = context
        self._targets = targets
        self._timetable = timetable
        self._grace_ms = SHARED_GRACE_MS if context.store.traits.shared else GRACE_MS

    async def fire(self, jobs: Sequence[JobId]) -> None:
        """A job that fails is retried later, and holds up no other job."""
        try:
            advanced, rejected = await atomically(self._context, partial(self._build, jobs))
        except (QueueDoesNotExist, NotFound):
            await self._remove_orphans(jobs)
        except (QueueError, StoreError, TryAgain) as error:
            for record in self._records(jobs):
                await self._record_failure(record, error)
        else:
            for record in advanced:
                self._timetable.put(record)
            for record, reason in rejected:
                if isinstance(reason, QueueDoesNotExist):
                    await self._remove_orphans([record.id])
                else:
                    await self._record_failure(record, reason)

    async def _build(
        self, jobs: Sequence[JobId], transaction: Transaction
    ) -> tuple[list[Record], list[tuple[Record, QueueError]]]:
        if transaction.is_retry:
            await gather_all([self._timetable.read(job) for job in jobs])
        # The time is taken first, so a purge that ended before an occurrence cannot remove it.
        now_ms = self._context.clock.now_ms()
        queue = await self._targets.ready(jobs[0].queue)
        records = [record for record in self._records(jobs) if not record.terms.paused]
        contents = await gather_all([self._read_content(record) for record in records])
        advanced, rejected, messages = [], [], []
        limit = occurrences_at_once(jobs[0].queue)
        for record, content in zip(records, contents, strict=True):
            try:
                due, progress = self._due(record, content, queue, now_ms, limit // len(records))
            except QueueError as error:
                rejected.append((record, error.with_traceback(None)))
                continue
            if progress != record.progress:
                record, update = record.changed(new_revision(self._context), progress)
                transaction.write(update)
            advanced.append(record)
            messages += due
        if messages:
            await self._targets.append(transaction, queue, messages)
        return advanced, rejected

    def _due(
        self, record: Record, content: Content, queue: Target, now_ms: int, limit: int
    ) -> tuple[list[Outgoing], Progress]:
        if not record.belongs_to(queue):
            raise QueueDoesNotExist
        terms = record.terms
        times_ms, progress = record.progress.take_due(
            terms.schedule, terms.missed, now_ms, grace_ms=self._grace_ms, limit=limit
        )
        due = [message_for(record.id.name, content, each, fifo=queue.is_fifo) for each in times_ms]
        if due:
            check_message(queue, due[0])  # The queue's settings may have changed since the put.
        return due, progress

    async def _read_content(self, record: Record) -> Content:
        return Content.unpack(await read_content(self._context.store, record))

    def _records(self, jobs: Sequence[JobId]) -> list[Record]:
        return [record for job in jobs if (record := self._timetable.get(job))]

    async def _remove_orphans(self, jobs: Sequence[JobId]) -> None:
        records = self._records(jobs)
        for record in records:
            self._timetable.put(record, retry_ms=self._context.clock.now_ms() + RETRY_MS)
        removing = remove_orphans(
            self._context, self._targets, self._timetable, jobs[0].queue, records
        )
        await self._context.errors.attempt(jobs[0].queue, "delete its cron jobs", removing)

    async def _record_failure(self, record: Record, error: Exception) -> None:
        context, (queue, name) = self._context, record.id
        is_temporary = isinstance(error, _TEMPORARY)
        if is_temporary and context.clock.now_ms() - record.progress.next_ms < GRACE_MS:
            # When many jobs are due at once, throttling is expected until more lanes have opened.
            log.info("The cron job %s of queue %s will be retried: %r", name, queue, error)
        else:
            context.errors.report(queue, f"send the message of the cron job {name}", error)
        # The store's own text names tables, which only the operator should see.
        text = str(error) if isinstance(error, QueueError) else "The store refused. See the log."
        text = text[:MAX_ERROR_CHARACTERS]
        if not is_temporary and text != record.error:
            noted, update = record.changed(new_revision(context), record.progress, text)
            writing = context.store.write(update)
            result = await context.errors.attempt(queue, "record a cron job's error", writing)
            record = record if isinstance(result, Exception) else noted
        wait_ms = RETRY_MS if is_temporary else LONG_RETRY_MS
        self._timetable.put(record, retry_ms=context.clock.now_ms() + wait_ms)
