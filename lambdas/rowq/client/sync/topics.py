# Generated from ../aio/topics.py by `make generate`. Do not edit.
"""`Topic`, which copies each published message to the queues that subscribe to it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Unpack

from rowq.client import values
from rowq.client.errors import InvalidRequest, TopicNotFound
from rowq.client.messages import Outgoing, Sent
from rowq.client.sync import runtime
from rowq.client.sync.batching import Batches
from rowq.client.sync.cron_jobs import CronJobs
from rowq.client.sync.paging import paged
from rowq.client.sync.queue import Queue
from rowq.client.topics import (
    PublishOptions,
    Subscription,
    arn_of,
    publish_members,
    published_bytes,
)
from rowq.client.transport import Members
from rowq.client.values import Body, Filter, Setting
from rowq.engine import DEFAULT_TOPIC_MESSAGE_BYTES, delivery_attributes

if TYPE_CHECKING:
    from rowq.client.sync.client import Client


class Topic:
    """Made by `Client.topic` or `Client.create_topic`."""

    def __init__(self, client: "Client", name: str) -> None:
        self.client = client
        self.name = name
        self.is_fifo = name.endswith(".fifo")
        self.cron = CronJobs(self)

    def __repr__(self) -> str:
        return f"Topic({self.name!r})"

    def call(self, action: str, /, **members: Any) -> Members:
        """Call any action that takes this topic's `TopicArn`."""
        return self.client.call(action, TopicArn=arn_of("sns", self.name), **members)

    def publish(
        self, body: Body, *, subject: str | None = None, **options: Unpack[PublishOptions]
    ) -> Sent:
        """When this returns, every matching queue has the message. An envelope shows `subject`."""
        members = publish_members(Outgoing(body, **options), subject)
        return Sent.of(self.call("Publish", **members))

    def publish_many(
        self,
        messages: runtime.Items[Body | Outgoing],
        *,
        on_sent: Callable[[Any, Sent], object] | None = None,
    ) -> int:
        """Publish messages in order, one batch at a time, as `Queue.send_many` sends them."""
        if isinstance(messages, str | bytes | Mapping):
            raise InvalidRequest(
                "publish_many takes an iterable of messages. For one, use publish."
            )
        attributes = self.attributes()
        batches = Batches[Body | Outgoing](
            lambda Entries: self.call("PublishBatch", PublishBatchRequestEntries=Entries),  # noqa: N803
            publish_members,
            published_bytes,
            (lambda message, response: on_sent(message, Sent.of(response))) if on_sent else None,
            stop_at_failure=True,
            max_bytes=int(attributes.get("MaximumMessageSize", DEFAULT_TOPIC_MESSAGE_BYTES)),
        )
        return batches.run(messages)

    def subscribe(
        self,
        queue: Queue | str,
        *,
        filter: Filter | None = None,  # noqa: A002
        filter_on_body: bool = False,
        raw: bool = True,
    ) -> Subscription:
        """Deliver to the queue. If it has subscribed already, these options replace its own.

        `filter` is a filter policy. With `raw=False`, each message comes in SNS's envelope.
        """
        policy = values.pattern(filter)
        attributes = delivery_attributes(policy, filter_on_body=filter_on_body, raw=raw)
        endpoint = arn_of("sqs", values.name_of(queue))
        response = self.call(
            "Subscribe", Protocol="sqs", Endpoint=endpoint, Attributes=attributes, Overwrite=True
        )
        return self._subscription(response["SubscriptionArn"])

    def unsubscribe(self, queue: Queue | str) -> bool:
        """Return whether the queue had a subscription."""
        for each in paged(self.call, "ListSubscriptionsByTopic", "Subscriptions"):
            if each["Endpoint"].endswith(f":{values.name_of(queue)}"):
                self.client.call("Unsubscribe", SubscriptionArn=each["SubscriptionArn"])
                return True
        return False

    def subscriptions(self) -> Iterator[Subscription]:
        """In order of their queues' names."""
        for each in paged(self.call, "ListSubscriptionsByTopic", "Subscriptions"):
            found = None
            with suppress(TopicNotFound):  # It has been removed since it was listed.
                found = self._subscription(each["SubscriptionArn"])
            if found:
                yield found

    def attributes(self) -> dict[str, str]:
        response = self.call("GetTopicAttributes")
        return dict(response["Attributes"])

    def configure(self, **attributes: Setting) -> None:
        for name, value in values.settings(attributes).items():
            self.call("SetTopicAttributes", AttributeName=name, AttributeValue=value)

    def delete(self) -> None:
        """Delete the topic and its subscriptions. The queues keep their messages."""
        self.call("DeleteTopic")

    def _subscription(self, arn: str) -> Subscription:
        response = self.client.call("GetSubscriptionAttributes", SubscriptionArn=arn)
        return Subscription.of(response["Attributes"])
