"""Creating, configuring, purging and deleting queues."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from rowq.engine.base.clock import CLOCK_BOUND_MS, Clock
from rowq.engine.base.clock_watch import ClockWatch
from rowq.engine.base.errors import (
    InvalidParameterValue,
    PurgeQueueInProgress,
    QueueDeletedRecently,
    QueueNameExists,
)
from rowq.engine.model import attributes
from rowq.engine.model.archive_state import ArchiveState
from rowq.engine.model.messages import Outgoing
from rowq.engine.model.queue import GROUP_LANES, USE_RECORDING_FRACTION, Lanes, Queue
from rowq.engine.model.redrive_policies import RedriveAllowPolicy, RedrivePolicy
from rowq.engine.model.validation import check_queue_name, check_tags
from rowq.engine.queues.cleanup_requests import CleanupRequests, Need
from rowq.engine.queues.repository import CACHE_MS, QueueRepository, is_known_everywhere

# How long SQS makes a caller wait to purge again, or to use a deleted queue's name.
COOLDOWN_MS = 60_000
TENANT_LANES = 8
# How often senders record that they still use the tenants' lanes.
TENANT_RENEWAL_MS = 600_000
# This long after a change, no process still acts on the old settings.
_CHANGE_MS = 2 * (CACHE_MS + CLOCK_BOUND_MS)


class Lifecycle:
    def __init__(
        self,
        queues: QueueRepository,
        requests: CleanupRequests,
        clock: Clock,
        clock_watch: ClockWatch,
        *,
        cooldowns: bool,
    ) -> None:
        self.cooldowns = cooldowns
        self._queues = queues
        self._requests = requests
        self._clock_watch = clock_watch
        self._clock = clock

    async def create(self, name: str, given: Mapping[str, str], tags: Mapping[str, str]) -> None:
        fifo = given.get("FifoQueue", "").lower() == "true"
        check_queue_name(name, fifo=fifo)
        check_tags(tags)
        wanted = attributes.normalised(given, fifo=fifo)
        await self._check_target(name, wanted)

        def make(current: Queue | None) -> Queue:
            now_ms = self._clock.now_ms()
            if current and current.exists:
                if differing := attributes.first_difference(current.attributes, wanted):
                    raise QueueNameExists(
                        "A queue already exists with the same name and a different value for "
                        f"attribute {differing}"
                    )
                return replace(current, used_ms=now_ms) if current.idle_s else current
            if current and self._is_cooling_down(current.deleted_ms):
                raise QueueDeletedRecently(
                    "You must wait 60 seconds after deleting a queue before you can create "
                    "another with the same name."
                )
            archive = current.archive if current else ArchiveState()
            queue = Queue(
                name,
                attributes.changed(attributes.defaults(fifo=fifo), wanted),
                dict(tags),
                created_ms=now_ms,
                modified_ms=now_ms,
                used_ms=now_ms,
                epoch=_next_epoch(current, now_ms),
                lanes=Lanes(levels=int(wanted.get("PriorityLevels") or 1)),
                archive=archive.restarted(now_ms) if wanted.get("ArchiveSeconds") else archive,
            )
            return _with_group_lanes(queue)

        await self._queues.replace(name, make)

    async def configure(self, name: str, choose: Callable[[Queue], Mapping[str, str]]) -> None:
        def chosen(queue: Queue) -> dict[str, str]:
            return attributes.normalised(choose(queue), fifo=queue.is_fifo)

        def edit(queue: Queue) -> Queue:
            queue = _with_corrected_times(queue, self._clock.now_ms())
            changed = replace(queue, attributes=attributes.changed(queue.attributes, chosen(queue)))
            return _with_transition(queue, changed, self._clock.now_ms())

        await self._check_target(name, chosen(await self._queues.fresh(name)))
        await self._await_propagation(await self._queues.change(name, edit))

    async def edit_tags(
        self, name: str, choose: Callable[[Mapping[str, str]], Mapping[str, str]]
    ) -> None:
        def edit(queue: Queue) -> Queue:
            tags = choose(queue.tags)
            check_tags(tags)
            return replace(queue, tags=tags)

        await self._queues.change(name, edit)

    async def purge(self, name: str) -> None:
        """Start a new epoch. Nothing of the old one is read again, and a job erases it."""

        def edit(queue: Queue) -> Queue:
            now_ms = self._clock.now_ms()
            if self._is_cooling_down(queue.purged_ms):
                raise PurgeQueueInProgress(
                    f"Only one PurgeQueue operation on {name} is allowed every 60 seconds."
                )
            archive = queue.archive
            return replace(
                queue,
                epoch=_next_epoch(queue, now_ms),
                purged_ms=now_ms,
                archive=archive.with_purge(queue.epoch, now_ms) if queue.archive_s else archive,
                lanes=queue.lanes._replace(levels=queue.priority_levels or 1, widest=1, dormant=()),
                pending_change=queue.revision,
            )

        await self._await_propagation(await self._queues.change(name, edit))

    async def delete(self, name: str) -> None:
        await self._queues.change(
            name, lambda queue: replace(queue, deleted_ms=self._clock.now_ms())
        )
        await self._queues.outlast_caches()

    async def in_use(self, name: str) -> Queue:
        """Get the queue, for a call that counts as a use of a temporary queue."""
        queue = await self._queues.get(name)
        if self._clock_watch.should_tell_job(name):
            await self._requests.add(name, Need.CORRECT_DATES)
        if not (queue.idle_s and self._use_is_unrecorded(queue)):
            return queue
        return await self._queues.change(
            name,
            lambda queue: (
                replace(queue, used_ms=self._clock.now_ms())
                if self._use_is_unrecorded(queue)
                else queue
            ),
        )

    async def ready_for_sends(self, name: str) -> Queue:
        """Get the queue, after waiting until every receiver knows where senders now write."""
        queue = await self.in_use(name)
        if queue.has_clock_error:
            await self.correct_times(name)
        if queue.pending_change:
            # A role that may not write the record cannot clear the mark, but need wait only once.
            await self._await_propagation(
                queue, wait=not is_known_everywhere(queue, self._clock.now_ms())
            )
        return queue

    async def correct_times(self, name: str) -> None:
        await self._queues.try_change(
            name, lambda queue: _with_corrected_times(queue, self._clock.now_ms())
        )

    async def record_date_correction(self, name: str, sent_ms: int) -> None:
        """Call this before moving back a row that was sent at that time."""

        def edit(queue: Queue) -> Queue:
            # With a day to spare, the other rows need no further write.
            is_noted = sent_ms <= queue.corrected_until_ms
            return queue if is_noted else replace(queue, corrected_until_ms=sent_ms + 86_400_000)

        await self._queues.change(name, edit)

    async def ready_for_tenants(self, queue: Queue, messages: Iterable[Outgoing]) -> Queue:
        """The queue, with lanes for tenants if one of the messages has a group id."""
        if not (any(each.group_id for each in messages) and self._needs_tenant_lanes(queue)):
            return queue
        await self.open_tenant_lanes(queue.name)
        return await self.ready_for_sends(queue.name)

    def _needs_tenant_lanes(self, queue: Queue) -> bool:
        renewed = abs(self._clock.now_ms() - queue.lanes.grown_ms) < TENANT_RENEWAL_MS
        takes_turns = queue.is_fifo or queue.has_group_limits
        return not takes_turns and not (queue.lanes.tenants > 1 and renewed)

    async def open_tenant_lanes(self, name: str) -> None:
        """Open them, or keep them open. A role that may not do so asks the background job."""

        def edit(queue: Queue) -> Queue:
            if not self._needs_tenant_lanes(queue):
                return queue
            lanes = queue.lanes._replace(grown_ms=self._clock.now_ms())
            if lanes.tenants == TENANT_LANES:
                return replace(queue, lanes=lanes)
            count, sending = max(TENANT_LANES, lanes.open), max(TENANT_LANES, lanes.sending)
            opened = lanes._replace(
                open=count, sending=sending, occupied=count, growing=False, tenants=TENANT_LANES
            )
            return replace(queue, lanes=opened, pending_change=queue.revision)

        if not await self._queues.try_change(name, edit):
            await self._requests.add(name, Need.TENANT_LANES)

    async def _await_propagation(self, changed: Queue, *, wait: bool = True) -> None:
        """Wait until every cache knows of the change, and clear the mark that holds up senders."""

        def edit(queue: Queue) -> Queue:
            return (
                replace(queue, pending_change="")
                if queue.pending_change == changed.pending_change
                else queue
            )

        if wait:
            await self._queues.outlast_caches()
        if changed.pending_change:
            await self._queues.try_change(changed.name, edit)

    def _is_cooling_down(self, since_ms: int) -> bool:
        # A time far in the future was written by a clock that has since been corrected.
        recent = since_ms > 0 and abs(self._clock.now_ms() - since_ms) < COOLDOWN_MS
        return self.cooldowns and recent

    def _use_is_unrecorded(self, queue: Queue) -> bool:
        return self._clock.now_ms() - queue.used_ms >= queue.idle_s * 1000 * USE_RECORDING_FRACTION

    async def _check_target(self, name: str, changes: Mapping[str, str]) -> None:
        if not (text := changes.get("RedrivePolicy")):
            return
        target = await self._queues.find(RedrivePolicy.parse(text).target, fresh=True)
        allowance = target and target.attributes.get("RedriveAllowPolicy")
        if target is None:
            reason = "Dead letter target does not exist."
        elif target.is_fifo != name.endswith(".fifo"):
            reason = "Dead-letter queue must be same type of queue as the source."
        elif allowance and not RedriveAllowPolicy.parse(allowance).allows(name):
            reason = f"The RedriveAllowPolicy of {target.name} does not allow this queue."
        else:
            return
        raise InvalidParameterValue.of("RedrivePolicy", text, reason)


def _with_corrected_times(queue: Queue, now_ms: int) -> Queue:
    """Left in the record, a wrong clock's times would take effect once real time passed them."""
    if not queue.has_clock_error:
        return queue
    error_ms = max(0, queue.modified_ms - now_ms)
    return replace(
        queue,
        modified_ms=queue.modified_ms - error_ms,
        expired_ms=0,
        archive=queue.archive._replace(expired_ms=0),
        read_ahead_until_ms=max(0, queue.read_ahead_until_ms - error_ms),
        other_scope_until_ms=max(0, queue.other_scope_until_ms - error_ms),
    )


def _with_transition(old: Queue, new: Queue, now_ms: int) -> Queue:
    """The new record, with what is needed to keep finding the messages stored under the old one."""
    new = replace(new, modified_ms=now_ms, used_ms=now_ms, expired_ms=old.retention_cutoff_ms)
    if new.priority_levels > old.lanes.levels:
        lanes = old.lanes._replace(levels=new.priority_levels)
        new = replace(new, lanes=lanes, pending_change=old.revision)
    if new.max_in_flight and not 0 < old.max_in_flight <= new.max_in_flight:
        new = replace(new, cap_generation=old.cap_generation + 1, pending_change=old.revision)
    if new.archive_s != old.archive_s:
        changed = old.archive._replace(changed_ms=now_ms, expired_ms=old.archive_cutoff_ms)
        new = replace(new, archive=changed if old.archive_s else changed.restarted(now_ms))
    if (grouped := _with_group_lanes(new)) is not new:
        new = replace(grouped, pending_change=old.revision)
    if new.is_fifo and new.delay_s < old.delay_s:
        new = replace(
            new,
            read_ahead_until_ms=max(
                old.read_ahead_until_ms, now_ms + old.delay_s * 1000 + _CHANGE_MS
            ),
        )
    if new.deduplicates_by_group != old.deduplicates_by_group:
        changing_back = now_ms < old.other_scope_until_ms
        until_ms = 0 if changing_back else now_ms + old.deduplication_s * 1000 + _CHANGE_MS
        new = replace(new, other_scope_until_ms=until_ms)
    return new


def _with_group_lanes(queue: Queue) -> Queue:
    is_needed = queue.has_group_limits and not (queue.is_fifo or queue.has_group_lanes)
    return replace(queue, requires=(*queue.requires, GROUP_LANES)) if is_needed else queue


def _next_epoch(previous: Queue | None, now_ms: int) -> int:
    # The clock keeps epochs rising even after a deleted queue's record has expired.
    return max(previous.epoch + 1 if previous else 0, now_ms // 1000)
