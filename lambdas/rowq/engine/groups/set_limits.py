"""SetGroupLimits: giving one group limits of its own."""

from dataclasses import replace
from typing import NamedTuple

from rowq.engine.base.errors import InvalidParameterValue, UnsupportedOperation
from rowq.engine.core.queue_type import OpenQueue, QueueType
from rowq.engine.core.transaction import Transaction
from rowq.engine.fifo.log import group_digest
from rowq.engine.fifo.queue import FifoQueue
from rowq.engine.groups.pointer import FIRST_GROUP_LANE
from rowq.engine.groups.queue import GroupedQueue
from rowq.engine.model.attribute_table import MAX_GROUP_IN_FLIGHT
from rowq.engine.model.attributes import FIFO_HAS_NO_GROUP_CAP
from rowq.engine.model.group_limits import Override, group_number
from rowq.engine.model.queue import GROUP_OVERRIDES, Queue
from rowq.engine.model.rate_limit import RateLimit
from rowq.engine.model.validation import check_identifier
from rowq.engine.queues.group_overrides import read_override, replacing_override
from rowq.engine.queues.lifecycle import Lifecycle
from rowq.engine.queues.repository import QueueRepository


class OverrideChange(NamedTuple):
    """A change to a group's override. A field that is None is left unchanged."""

    is_paused: bool | None = None
    # JSON, as for `GroupRateLimit`.
    rate: str | None = None
    max_in_flight: int | None = None
    # Go back to the queue's limits first.
    reset: bool = False

    def applied_to(self, old: Override) -> Override:
        new = Override() if self.reset else old
        if self.is_paused is not None:
            new = new._replace(is_paused=self.is_paused)
        if self.rate is not None:
            new = new._replace(rate=RateLimit.parse(self.rate))
        return new._replace(max_in_flight=self.max_in_flight or new.max_in_flight)

    def check(self, queue: Queue) -> None:
        if self == OverrideChange():
            raise InvalidParameterValue(
                "Give at least one of Paused, RateLimit, MaxInFlight or Reset."
            )
        try:
            self.applied_to(Override())
        except ValueError as reason:
            raise InvalidParameterValue.of("RateLimit", self.rate, str(reason)) from None
        if (cap := self.max_in_flight) is None:
            return
        if queue.is_fifo:
            raise InvalidParameterValue.of("MaxInFlight", cap, FIFO_HAS_NO_GROUP_CAP)
        if not 1 <= cap <= MAX_GROUP_IN_FLIGHT:
            advice = f"Must be from 1 to {MAX_GROUP_IN_FLIGHT}. Reset removes it."
            raise InvalidParameterValue.of("MaxInFlight", cap, advice)


def check_has_groups(queue: Queue) -> None:
    if not (queue.is_fifo or queue.has_group_limits):
        raise UnsupportedOperation(
            f"The groups of the standard queue {queue.name} cannot be listed, paused or limited, "
            "because it has neither GroupRateLimit nor GroupMaxInFlight. Set one of them while "
            "the queue is empty."
        )


async def set_group_limits(
    queues: QueueRepository,
    lifecycle: Lifecycle,
    open_queue: OpenQueue,
    name: str,
    group_id: str,
    change: OverrideChange,
) -> None:
    check_identifier("MessageGroupId", group_id)
    record, epoch = await queues.fresh(name), 0
    check_has_groups(record)
    change.check(record)
    # Repeat after a concurrent purge, as a sender may have created a new head without the override.
    while record.epoch != epoch:
        if not record.overrides_epoch:
            await queues.change(name, _with_overrides)
        queue = open_queue(await lifecycle.ready_for_sends(name))
        await _store(queue, group_id, change)
        record, epoch = await queues.fresh(name), queue.record.epoch
    queue.notify_long_polls()


def _with_overrides(queue: Queue) -> Queue:
    """Senders must know to look for an override before the first one is stored."""
    if queue.overrides_epoch:
        return queue
    return replace(
        queue,
        overrides_epoch=queue.epoch,
        requires=(*queue.requires, GROUP_OVERRIDES),
        pending_change=queue.revision,
    )


async def _store(queue: QueueType, group_id: str, change: OverrideChange) -> None:
    record, number = queue.record, group_number(group_id)
    check_has_groups(record)

    async def build(transaction: Transaction) -> None:
        old = await read_override(queue.store, record, number)
        new = change.applied_to(Override.decode(old)).encode()
        transaction.write(replacing_override(record, group_id, old, new))
        if isinstance(queue, FifoQueue):
            await queue.group(group_digest(record, group_id), transaction).override(new)
        elif isinstance(queue, GroupedQueue):
            group = await queue.group(FIRST_GROUP_LANE + number).read()
            group.head = replace(group.head, override=new)
            group.save(transaction)

    await queue.atomically(build)
