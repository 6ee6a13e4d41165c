"""A rowq queue as the destination of SNS, EventBridge and S3.

Each class binds its `aws_sqs` twin to the queue's buffer, and passes its options on.
"""

from typing import Any

import jsii
from aws_cdk import aws_events as events
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns
from aws_cdk.aws_events_targets import SqsQueue, SqsQueueProps
from aws_cdk.aws_s3_notifications import SqsDestination
from aws_cdk.aws_sns_subscriptions import SqsSubscription, SqsSubscriptionProps
from constructs import Construct

from rowq_cdk.base_queue import BaseQueue
from rowq_cdk.event_buffer import EventBuffer


@jsii.implements(sns.ITopicSubscription)
class QueueSubscription:
    """For `topic.add_subscription`. It takes the options of `SqsSubscription`."""

    def __init__(self, queue: BaseQueue, **options: Any) -> None:
        _check(queue, options, twin="aws_sns_subscriptions.SqsSubscription")
        SqsSubscriptionProps(**options)  # This rejects a wrong option at the caller's line.
        self._queue, self._options = queue, options

    def bind(self, topic: sns.ITopic) -> sns.TopicSubscriptionConfig:
        # An imported topic's ARN may be a token, which hides whether it is FIFO.
        if self._queue.fifo and isinstance(topic, sns.Topic) and not topic.fifo:
            raise ValueError(f"The FIFO queue {self._queue.queue_name} needs a FIFO topic.")
        # As with SQS, the subscriber's stack depends on the topic's, and the topic's on nothing.
        buffer = EventBuffer.of(self._queue, self._queue)
        return SqsSubscription(buffer.sqs_queue, **self._options).bind(topic)


@jsii.implements(events.IRuleTarget)
class QueueTarget:
    """For `rule.add_target`. It takes the options of `aws_events_targets.SqsQueue`."""

    def __init__(self, queue: BaseQueue, **options: Any) -> None:
        _check(queue, options, twin="aws_events_targets.SqsQueue")
        if not SqsQueueProps(**options).message_group_id and queue.fifo:
            raise ValueError(f"The FIFO queue {queue.queue_name} needs a message_group_id.")
        self._queue, self._options = queue, options

    def bind(self, rule: events.IRule, target_id: str | None = None) -> events.RuleTargetConfig:
        # The rule and the buffer's policy refer to each other, so they must share a stack.
        buffer = EventBuffer.of(rule, self._queue)
        return SqsQueue(buffer.sqs_queue, **self._options).bind(rule, target_id)


@jsii.implements(s3.IBucketNotificationDestination)
class QueueDestination:
    """For `bucket.add_event_notification`, in place of `aws_s3_notifications.SqsDestination`."""

    def __init__(self, queue: BaseQueue) -> None:
        _check(queue, {}, twin="aws_s3_notifications.SqsDestination")
        if queue.fifo:
            raise ValueError(
                f"S3 cannot notify the FIFO queue {queue.queue_name}. Give the bucket "
                "event_bridge_enabled=True, and use a rule with a QueueTarget."
            )
        self._queue = queue

    def bind(self, scope: Construct, bucket: s3.IBucket) -> s3.BucketNotificationDestinationConfig:
        # The notification and the buffer's policy refer to each other's stack, so they share one.
        buffer = EventBuffer.of(scope, self._queue)
        return SqsDestination(buffer.sqs_queue).bind(scope, bucket)


def _check(queue: object, options: dict[str, Any], *, twin: str) -> None:
    if not isinstance(queue, BaseQueue):
        raise TypeError(f"This takes a rowq_cdk.Queue. For an aws_sqs queue, use {twin}.")
    if isinstance(options.get("dead_letter_queue"), BaseQueue):
        raise TypeError(
            "AWS writes to dead_letter_queue itself, so it must be an aws_sqs queue. For a rowq "
            "queue, pass EventBuffer.of(stack, queue).sqs_queue."
        )
