"""Publish and PublishBatch."""

from functools import partial

from rowq.engine import (
    FanOut,
    Outgoing,
    Publication,
    QueueError,
    Sent,
    invalid_parameter,
    size_bytes,
)
from rowq.protocol.actions.batches import run_batch, single_result
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.payloads import has_payload
from rowq.protocol.actions.send_message import attributes_of, sent_members, trace_header_of
from rowq.protocol.dialects import SNS
from rowq.protocol.model import Members
from rowq.protocol.traffic import TopicTraffic, Traffic


async def publish(call: Call) -> Members:
    return sent_members(single_result(await _publish(call, [call.input])))


async def publish_batch(call: Call) -> Members:
    """As in SNS, an invalid message fails the whole batch. One that a queue rejects fails alone."""
    return await run_batch(
        call,
        dict,
        partial(_publish, call),
        lambda _, __, sent: sent_members(sent),
        member="PublishBatchRequestEntries",
        dialect=SNS,
    )


def publication(call: Call, entry: Members) -> Publication:
    message = Outgoing(
        entry["Message"],
        attributes_of(entry.get("MessageAttributes", {})),
        trace_header=trace_header_of(call, entry),
        group_id=entry.get("MessageGroupId"),
        deduplication_id=entry.get("MessageDeduplicationId"),
    )
    if has_payload(message):
        raise invalid_parameter("Message", "A large payload belongs to one queue. Send it there.")
    return Publication(message, entry.get("Subject"), entry.get("MessageStructure"))


async def _publish(call: Call, entries: list[Members]) -> list[Sent | QueueError]:
    publications = [publication(call, each) for each in entries]
    fan_out = await call.engine.topics.publish(
        call.topic, publications, sender_id=call.caller.id, arn=call.addresses.topic_arn(call.topic)
    )
    call.topic_traffic = _traffic(fan_out)
    return fan_out.results


def _traffic(fan_out: FanOut) -> TopicTraffic:
    by_queue: dict[str, Traffic] = {}
    for queue, copies in fan_out.copies:
        traffic = by_queue.setdefault(queue.name, Traffic())
        traffic.sent += len(copies)
        traffic.sent_bytes += sum(map(size_bytes, copies))
    counts = {
        "NumberOfMessagesPublished": sum(type(each) is Sent for each in fan_out.results),
        "NumberOfNotificationsDelivered": sum(each.sent for each in by_queue.values()),
        "NumberOfNotificationsFilteredOut": fan_out.filtered,
        "NumberOfNotificationsFailed": fan_out.failed,
    }
    return TopicTraffic(fan_out.topic, counts, by_queue)
