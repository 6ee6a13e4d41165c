"""Working out which queues get a message, and checking each queue's copy. It writes nothing."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rowq.engine.base.errors import InvalidParameterValue, QueueError
from rowq.engine.model import validation
from rowq.engine.model.filter_policies import MAX_PUBLISH_STEPS, FilterInput
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.model.pattern_budget import Budget, FilterTooCostly
from rowq.engine.model.queue import Queue
from rowq.engine.topics.notification import Notification, Publication, validated
from rowq.engine.topics.topic import Subscription, Topic


class Routed(NamedTuple):
    """A valid message, and the subscriptions that it matches."""

    publication: Publication
    subscriptions: Sequence[Subscription]


class Copies(NamedTuple):
    queue: Queue
    messages: list[Outgoing]


@dataclass(slots=True)
class FanOut:
    """What a publish does. The counts leave out duplicates and rejected messages."""

    topic: str
    results: list[Sent | QueueError]
    # A FIFO topic lists a queue once for each group.
    copies: list[Copies] = field(default_factory=list)
    # The copies that a filter policy left out, and those whose queue has been deleted.
    filtered: int = 0
    failed: int = 0


def route(topic: Topic, publications: Sequence[Publication]) -> list[Routed]:
    """If the filters take too much work, the publish fails, as any guess could be wrong."""
    budget, routed = Budget("", MAX_PUBLISH_STEPS), []
    for publication in [validated(topic, each) for each in publications]:
        fields = FilterInput(publication.message.body, publication.message.attributes)
        try:
            matching = [
                each
                for each in topic.subscriptions
                if each.filter is None or each.filter.matches(fields, budget)
            ]
        except FilterTooCostly:
            raise InvalidParameterValue(
                f"Nothing was published, because the topic's filters need more than "
                f"{MAX_PUBLISH_STEPS:,} steps to test it. Publish fewer messages at once, or "
                "filter on attributes or on fields with fewer values."
            ) from None
        routed.append(Routed(publication, matching))
    return routed


def plan(
    topic: Topic,
    messages: Sequence[Routed],
    identities: Sequence[Sent],
    queues: Mapping[str, Queue],
    *,
    arn: str,
    now_ms: int,
) -> FanOut:
    """`queues` has those that still exist. The copies are in order of their queues' names."""
    fan_out, by_queue = FanOut(topic.name, [*identities]), dict[str, list[Outgoing]]()
    # A message that is being retried has an earlier number than a new one before it in the batch.
    in_order = sorted(
        zip(identities, messages, strict=True), key=lambda each: each[0].sequence_number or ""
    )
    rules = {name: validation.message_rules(queue) for name, queue in queues.items()}
    for sent, (publication, subscriptions) in in_order:
        if sent.is_duplicate:
            continue
        notification = Notification(topic, arn, publication, sent, now_ms)
        try:
            copies = _checked_copies(notification, subscriptions, queues, rules)
        except QueueError as error:
            _reject(fan_out, sent.message_id, error.with_traceback(None))
            continue
        for name, copy in copies.items():
            by_queue.setdefault(name, []).append(copy)
        fan_out.filtered += len(topic.subscriptions) - len(subscriptions)
        fan_out.failed += len(subscriptions) - len(copies)
    fan_out.copies = [Copies(queues[name], by_queue[name]) for name in sorted(by_queue)]
    return fan_out


def _checked_copies(
    notification: Notification,
    subscriptions: Sequence[Subscription],
    queues: Mapping[str, Queue],
    rules: Mapping[str, Hashable],
) -> dict[str, Outgoing]:
    """Queues with the same rules share a copy, which is made and checked once."""
    copies, checked = {}, dict[Hashable, Outgoing]()
    for subscription in subscriptions:
        if queue := queues.get(subscription.queue):
            kind = subscription.is_raw, rules[queue.name]
            if (copy := checked.get(kind)) is None:
                copy = checked[kind] = notification.copy_for(subscription, queue)
                if error := validation.message_errors(queue, [copy]).get(0):
                    raise InvalidParameterValue(
                        f"The message was not published, because a subscribed queue would reject "
                        f"its copy (subscription {subscription.id}). {error}"
                    )
            copies[queue.name] = copy
    return copies


def _reject(fan_out: FanOut, message_id: str, error: QueueError) -> None:
    """Fail the message, and its duplicates in the batch, which would seem to have succeeded."""
    fan_out.results = [
        error if isinstance(each, Sent) and each.message_id == message_id else each
        for each in fan_out.results
    ]
