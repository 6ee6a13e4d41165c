"""A message's last failures: those it arrived with, those reported here, and expired leases.

An expired lease is not written down. Every delivery before the current one has failed, so each
that has no report is a lease that ran out.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.failures.reports import read_reports
from rowq.engine.model.contents import FAILURES, FIRST_RECEIVED, RECEIVES, Content
from rowq.engine.model.failed_delivery import (
    LEASE_EXPIRED_ERROR,
    MAX_FAILURES,
    FailedDelivery,
    FailureType,
)
from rowq.engine.model.messages import State


async def failures_of(
    queue: QueueType,
    message: StoredMessage,
    content: Content,
    rejection: FailedDelivery | None = None,
) -> list[FailedDelivery]:
    """Oldest first. It reads from the store only if a consumer has reported a failure here."""
    reports = await read_reports(queue, message.stored_id) if _has_reports(message) else []
    return combined_failures(
        message, content, [*reports, *filter(None, [rejection])], queue.clock.now_ms()
    )


async def failures_of_all(
    queue: QueueType, messages: Sequence[StoredMessage], contents: Sequence[Content | None]
) -> list[list[FailedDelivery]]:
    """As `failures_of`, with the reads made concurrently. A message without content has none."""
    stored_ids = [each.stored_id for each in messages if _has_reports(each)]
    read = await gather_all([read_reports(queue, each) for each in stored_ids])
    reports, now_ms = dict(zip(stored_ids, read, strict=True)), queue.clock.now_ms()
    return [
        combined_failures(message, content, reports.get(message.stored_id, ()), now_ms)
        if content
        else []
        for message, content in zip(messages, contents, strict=True)
    ]


async def with_failures(
    queue: QueueType,
    message: StoredMessage,
    content: Content,
    rejection: FailedDelivery | None = None,
) -> Content:
    """The content for a copy of the message in another queue.

    It carries the failures only if a consumer has reported one, so that other queues pay nothing.
    """
    if not (rejection or _has_reports(message) or FAILURES in content.system_attributes):
        return content
    failures = await failures_of(queue, message, content, rejection)
    packed = b64encode(zlib.compress(json.dumps(failures).encode())).decode()
    return replace(content, system_attributes={**content.system_attributes, FAILURES: packed})


def _has_reports(message: StoredMessage) -> bool:
    return message.lease is not None and message.lease.has_reports


def combined_failures(
    message: StoredMessage, content: Content, reports: Sequence[FailedDelivery], now_ms: int
) -> list[FailedDelivery]:
    failures = _from_earlier_queues(message, content)
    if message.lease:
        # A dead letter's receive count continues from the count that it arrived with.
        earlier = int(content.system_attributes.get(RECEIVES, 0))
        here = _in_this_queue(message, reports, now_ms)
        failures += [each._replace(receives=earlier + each.receives) for each in here]
    return failures[-MAX_FAILURES:]


def _from_earlier_queues(message: StoredMessage, content: Content) -> list[FailedDelivery]:
    system = content.system_attributes
    if FAILURES in system:
        stored = json.loads(zlib.decompress(b64decode(system[FAILURES])))
        return [
            FailedDelivery(time_ms, receives, error, FailureType(kind))
            for time_ms, receives, error, kind, *_ in stored
        ]
    if receives := int(system.get(RECEIVES, 0)):
        arrived_ms = max(message.sent_ms, message.content_row.retention_start_ms)
        return _with_expired_leases(
            receives, {}, {0: int(system[FIRST_RECEIVED]), receives: arrived_ms}
        )
    return []


def _in_this_queue(
    message: StoredMessage, reports: Sequence[FailedDelivery], now_ms: int
) -> list[FailedDelivery]:
    lease = message.lease
    assert lease is not None
    # A later report may have been written since the message was read.
    reported = {each.receives: each for each in reports if each.receives <= lease.receives}
    ended_by_ms = {lease.receives - 1: lease.received_ms}
    if lease.is_released:
        # A retry has a report of its own. A deferral has none, and has lowered the count by one.
        ended_by_ms = {lease.receives - (lease.receives in reported): lease.received_ms}
    elif message.state(now_ms) is not State.IN_FLIGHT:
        ended_by_ms[lease.receives] = max(lease.received_ms, message.due_ms - lease.backoff_ms)
    failed = max([*ended_by_ms, *reported])
    return _with_expired_leases(failed, reported, ended_by_ms | {0: lease.first_received_ms})


def _with_expired_leases(
    failed: int, reported: Mapping[int, FailedDelivery], ended_by_ms: Mapping[int, int]
) -> list[FailedDelivery]:
    """The last ten of `failed` failures. Unknown times are interpolated between known ones."""
    known_ms = {**ended_by_ms, **{number: each.time_ms for number, each in reported.items()}}

    def expired_lease(number: int) -> FailedDelivery:
        before = max(each for each in known_ms if each < number)
        after = min(each for each in known_ms if each >= number)
        share_ms = (known_ms[after] - known_ms[before]) * (number - before) // (after - before)
        return FailedDelivery(
            known_ms[before] + share_ms, number, LEASE_EXPIRED_ERROR, FailureType.LEASE_EXPIRED
        )

    numbers = range(1, failed + 1)[-MAX_FAILURES:]
    return [reported.get(number) or expired_lease(number) for number in numbers]
