"""ReleaseMessage: a consumer gives a message back, and says what is to become of it."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from rowq.engine.archive.writer import failure_writes
from rowq.engine.base.batches import map_groups, merge_errors
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import (
    InvalidParameterValue,
    LeaseLost,
    QueueError,
    UnsupportedOperation,
)
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.transaction import Transaction
from rowq.engine.failures.listing import with_failures
from rowq.engine.failures.reports import write_report
from rowq.engine.limits.lease_changes import change_leases, free_permits
from rowq.engine.model import validation
from rowq.engine.model.attribute_table import MAX_VISIBILITY_S
from rowq.engine.model.failed_delivery import (
    UNEXPLAINED_ERROR,
    FailedDelivery,
    FailureType,
    cut_error,
)
from rowq.engine.model.lease import Lease, LeaseState, StoredLease
from rowq.engine.model.messages import Release, ReleaseOutcome
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations.dead_letter import add_dead_letters
from rowq.engine.timeline.erasure_candidates import ErasureCandidates
from rowq.store import ConditionFailed


class _Entry(NamedTuple):
    handle: ReceiptHandle
    release: Release

    @property
    def is_rejection(self) -> bool:
        return self.release.outcome is ReleaseOutcome.REJECT

    def failure(self, now_ms: int) -> FailedDelivery:
        error = cut_error(self.release.error or "")
        return FailedDelivery(
            now_ms,
            Lease.decode(self.handle.lease).receives,
            error if error.strip() else UNEXPLAINED_ERROR,
            FailureType(self.release.outcome),
        )

    def next_lease(self, stored: StoredLease, now_ms: int) -> LeaseState:
        lease, delay_s = Lease.decode(self.handle.lease), self.release.delay_s
        if self.release.keeps_visibility and stored.changed_until_ms is not None:
            left_ms = stored.changed_until_ms - lease.backoff_ms - now_ms
            delay_s = min(max(0, math.ceil(left_ms / 1000)), MAX_VISIBILITY_S)
        is_failure = self.release.outcome is ReleaseOutcome.RETRY
        lease = lease.released(delay_s, failed=is_failure)
        return LeaseState(lease.encode(), lease.hidden_until_ms(now_ms, 0))

    def is_repeat(self, stored: StoredLease, now_ms: int) -> bool:
        """Whether this repeats a request that succeeded."""
        found, wanted = map(Lease.decode, (stored.lease, self.next_lease(stored, now_ms).lease))
        if self.release.keeps_visibility:  # Its wait depended on when it was first made.
            wanted = wanted._replace(backoff_ms=found.backoff_ms)
        return found == wanted


async def release(
    queue: QueueType, candidates: ErasureCandidates, releases: Sequence[Release]
) -> list[QueueError | None]:
    entries, errors = list[_Entry](), dict[int, QueueError]()
    for index, each in enumerate(releases):
        try:
            entries.append(_validated(queue, each, entries))
        except QueueError as error:
            errors[index] = error.with_traceback(None)

    async def release_together(some: Sequence[_Entry]) -> list[QueueError | None]:
        epoch = some[0].handle.epoch
        if epoch < queue.record.epoch:  # The queue has been purged.
            return [None if each.is_rejection else LeaseLost() for each in some]
        # These share a row or a group, so doing both steps at once would only make them race.
        rejections = [each for each in some if each.is_rejection]
        others = [each for each in some if not each.is_rejection]
        returned = iter(await _give_back(queue.in_epoch(epoch), candidates, others))
        rejected = iter(await _reject(queue.in_epoch(epoch), rejections))
        return [next(rejected if each.is_rejection else returned) for each in some]

    together = queue.split_handles([each.handle for each in entries])
    return merge_errors(await map_groups(entries, together, release_together), errors)


def _validated(queue: QueueType, release: Release, earlier: Sequence[_Entry]) -> _Entry:
    handle = ReceiptHandle.decode(queue.name, release.receipt_handle)
    validation.check_release(release)
    if any(each.handle == handle for each in earlier):
        raise InvalidParameterValue("An earlier entry of the batch has the same receipt handle.")
    return _Entry(handle, release)


async def _give_back(
    queue: QueueType, candidates: ErasureCandidates, entries: Sequence[_Entry]
) -> list[QueueError | None]:
    """Record the failures, and then end the leases.

    A transaction would double the cost. In the other order, a receiver could move a message to the
    dead-letter queue before its last failure was there to be copied.
    """
    if not entries:
        return []
    # Without this read, a stale handle would record a failure although its release is refused.
    leases = await queue.read_leases([each.handle for each in entries])
    now_ms = queue.clock.now_ms()
    held, done = {}, set()
    for each, stored in zip(entries, leases, strict=True):
        if stored and stored.lease == each.handle.lease:
            held[each] = stored
        elif stored and each.is_repeat(stored, now_ms):
            done.add(each)
    failed = {
        queue.stored_id_in(each.handle): each
        for each in held
        if each.release.outcome is ReleaseOutcome.RETRY
    }
    try:
        await gather_all([_report(queue, at, each.failure(now_ms)) for at, each in failed.items()])
        now_ms = queue.clock.now_ms()
        if changes := [(each.handle, each.next_lease(held[each], now_ms)) for each in held]:
            done.update(compress(held, await change_leases(queue, changes)))
    finally:
        # The message may have been deleted while its report was being written.
        for stored_id, each in failed.items():
            if each not in done:
                candidates.add_reports(queue.name, stored_id)
    return [None if each in done else LeaseLost() for each in entries]


async def _report(queue: QueueType, stored_id: str, failure: FailedDelivery) -> None:
    await write_report(queue, stored_id, failure)
    for put in await failure_writes(queue, stored_id, failure):
        await queue.store.write(put)


async def _reject(queue: QueueType, entries: Sequence[_Entry]) -> list[QueueError | None]:
    """As with a delete, a message that is gone counts as done, so a request can be repeated."""

    async def build(transaction: Transaction) -> list[QueueError | None]:
        target = await queue.dead_letter_queue()
        if target is None or target.name == queue.name:
            reason = f"The queue {queue.name} has no dead-letter queue to reject a message to."
            return [UnsupportedOperation(reason) for _ in entries]
        found = await gather_all([queue.find_by_handle(each.handle) for each in entries])
        # A FIFO group's messages must arrive in their order, whatever the order of the entries.
        in_order = sorted(
            zip(entries, found, strict=True), key=lambda pair: pair[0].handle.position
        )
        held = {
            each: message
            for each, message in in_order
            if message and message.is_held_by(each.handle.lease)
        }
        messages, now_ms = list(held.values()), queue.clock.now_ms()
        contents = [each for each in await queue.read_contents(messages) if each]
        if len(contents) < len(messages):
            raise ConditionFailed(None)
        copies = await gather_all(
            [
                with_failures(queue, message, content, each.failure(now_ms))
                for (each, message), content in zip(held.items(), contents, strict=True)
            ]
        )
        await add_dead_letters(transaction, queue, target, messages, copies)
        for each, message in held.items():
            transaction.write(*await failure_writes(queue, message.stored_id, each.failure(now_ms)))
        return [
            LeaseLost() if message and each not in held else None
            for each, message in zip(entries, found, strict=True)
        ]

    errors = await queue.atomically(build) if entries else []
    await free_permits(
        queue, [each.handle for each, error in zip(entries, errors, strict=True) if not error]
    )
    return errors
