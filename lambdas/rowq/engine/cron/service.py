"""Putting, pausing, listing and deleting cron jobs."""

from hashlib import sha256

from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.core.context import EngineContext
from rowq.engine.cron.job import (
    MAX_CONTENT_BYTES,
    NAME,
    CronJob,
    ListedJob,
    check_name,
    message_for,
)
from rowq.engine.cron.progress import Progress
from rowq.engine.cron.records import (
    CONTENT,
    DIGEST,
    INLINE_BYTES,
    JobId,
    Record,
    Terms,
    contents_partition,
)
from rowq.engine.cron.removal import new_revision, remove
from rowq.engine.cron.schedule import NEVER_MS
from rowq.engine.cron.scheduler import Scheduler
from rowq.engine.cron.target import Target, Targets, check_message, name_of
from rowq.engine.cron.timetable import read_content, read_record
from rowq.engine.model.contents import Content
from rowq.store import Item, Table

MAX_LISTED_JOBS = 1_000
NEXT_TIMES = 3
# A page ends once its messages reach this size, so that it fits in a response.
PAGE_BYTES = 512 * 1024
_READ_AT_ONCE = 25
_WHAT = "the cron job"


class CronJobs:
    """In place of a queue's name, each method also takes a topic's `topic_target`."""

    def __init__(self, context: EngineContext, targets: Targets) -> None:
        self._targets = targets
        self._context = context
        self._store = context.store
        self.scheduler = Scheduler(context, targets)

    async def put(self, queue_name: str, job: CronJob) -> ListedJob:
        """Create or replace a job. Putting it again unchanged writes nothing."""
        job.check()
        queue = await self._targets.get(queue_name)
        check_message(queue, message_for(job.name, job.content, 0, fifo=queue.is_fifo))
        content, job_id = job.content.pack(), JobId(queue_name, job.name)
        if len(content) > MAX_CONTENT_BYTES:
            raise InvalidParameterValue(
                f"A cron job's message, with its attributes, has at most {MAX_CONTENT_BYTES} bytes."
            )

        digest = sha256(content).hexdigest()[:32]

        async def attempt() -> ListedJob:
            stored = await read_record(self._store, job_id)
            was_paused = bool(stored and stored.belongs_to(queue) and stored.terms.paused)
            paused = was_paused if job.paused is None else job.paused
            terms = Terms(job.expression, job.time_zone, job.missed, paused, job.group_id, digest)
            return await self._save(queue, job_id, stored, terms, content)

        return await compare_and_swap(attempt, what=_WHAT, pause=self._store.pause)

    async def set_paused(self, queue_name: str, name: str, *, paused: bool) -> ListedJob | None:
        """Pause or resume a job, and change nothing else. Returns None if there is no such job."""
        check_name(name)
        queue, job_id = await self._targets.get(queue_name), JobId(queue_name, name)

        async def attempt() -> ListedJob | None:
            stored = await read_record(self._store, job_id)
            if stored is None or not stored.belongs_to(queue):
                return None
            terms = stored.terms._replace(paused=paused)
            content = await read_content(self._store, stored)
            return await self._save(queue, job_id, stored, terms, content)

        return await compare_and_swap(attempt, what=_WHAT, pause=self._store.pause)

    async def delete(self, queue_name: str, name: str) -> None:
        """It is not an error if there is no such job, so the call is safe to repeat."""
        check_name(name)
        await self._targets.get(queue_name)

        async def attempt() -> None:
            record = await read_record(self._store, JobId(queue_name, name))
            await (remove(self._context, record) if record else self._store.transact([]))

        await compare_and_swap(attempt, what=_WHAT, pause=self._store.pause)

    async def get(self, queue_name: str, name: str) -> ListedJob | None:
        check_name(name)
        return await self._describe(await self._targets.get(queue_name), name, None)

    async def page(
        self, queue_name: str, *, after: str = "", limit: int = MAX_LISTED_JOBS
    ) -> tuple[list[ListedJob], str | None]:
        """Jobs in order of name, and the `after` of the next page. A page may be short."""
        if not 1 <= limit <= MAX_LISTED_JOBS:
            reason = f"Must be between 1 and {MAX_LISTED_JOBS}."
            raise InvalidParameterValue.of("MaxResults", limit, reason)
        if after and not NAME.fullmatch(after):
            raise InvalidParameterValue("Invalid NextToken value.")
        queue = await self._targets.get(queue_name)
        jobs, size = list[ListedJob](), 0
        while True:
            wanted = min(limit + 1, _READ_AT_ONCE)
            items = await self._store.read(
                Table.QUEUES, contents_partition(queue_name), after=after, limit=wanted
            )
            described = await gather_all([self._describe(queue, *each) for each in items])
            for (name, item), job in zip(items, described, strict=True):
                if limit == 0 or size >= PAGE_BYTES:
                    return jobs, after
                after, limit, size = name, limit - 1, size + len(item[CONTENT])
                jobs += [job] if job else []
            if len(items) < wanted:
                return jobs, None

    async def _save(
        self, queue: Target, job_id: JobId, stored: Record | None, terms: Terms, content: bytes
    ) -> ListedJob:
        """Raises `ConditionFailed` if the job has changed since `stored` was read."""
        current = stored if stored and stored.belongs_to(queue) else None
        if current and current.terms == terms:
            # What was read may not be on disk yet, and an empty transaction waits until it is.
            await self._store.transact([])
            return _listed(current, content)
        if current and not current.terms.paused and current.terms.schedule == terms.schedule:
            # An occurrence that is due but not yet sent goes out with the new message.
            progress = current.progress
        else:
            sent = current.progress.sent if current else ()
            progress = Progress.at(terms.schedule, self._context.clock.now_ms(), sent)
        record = Record(
            job_id,
            terms,
            progress,
            content if len(content) <= INLINE_BYTES else b"",
            queue.created_ms,
            queue.epoch,
            new_revision(self._context),
        )
        await self._store.transact(record.putting(stored, content))
        return _listed(record, content)

    async def _describe(self, queue: Target, name: str, item: Item | None) -> ListedJob | None:
        job_id = JobId(name_of(queue), name)

        async def attempt() -> ListedJob | None:
            record = await read_record(self._store, job_id)
            if record is None or not record.belongs_to(queue):
                return None
            if item and item[DIGEST] == record.terms.digest:
                return _listed(record, item[CONTENT])
            return _listed(record, await read_content(self._store, record))

        return await compare_and_swap(attempt, what=_WHAT, pause=self._store.pause)


def _listed(record: Record, packed: bytes) -> ListedJob:
    terms, content, progress = record.terms, Content.unpack(packed), record.progress
    times_ms: list[int] = []
    while not terms.paused and progress.next_ms < NEVER_MS and len(times_ms) < NEXT_TIMES:
        times_ms.append(progress.next_ms)
        progress = progress.after_sending_next(terms.schedule)
    job = CronJob(
        record.id.name,
        terms.expression,
        content.body,
        terms.time_zone,
        content.attributes,
        terms.group_id,
        terms.paused,
        terms.missed,
    )
    return ListedJob(job, times_ms, record.error or None)
