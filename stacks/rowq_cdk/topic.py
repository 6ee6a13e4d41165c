"""A topic, with its subscriptions and grants."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from aws_cdk import Names, RemovalPolicy, Token
from aws_cdk import aws_iam as iam
from constructs import Construct

from rowq.access.scopes import Right
from rowq.engine import (
    QueueError,
    check_tags,
    check_topic_name,
    delivery_attributes,
    subscription_attributes,
    topic_attributes,
)
from rowq_cdk import cron_job
from rowq_cdk.base_queue import BaseQueue
from rowq_cdk.base_service import BaseService
from rowq_cdk.direct_access import grant_direct_publishing
from rowq_cdk.grants import grant_right
from rowq_cdk.topic_identity import TopicIdentity

_GENERATED_NAME_CHARACTERS = 75


class BaseTopic(TopicIdentity):
    add_cron_job = cron_job.add_cron_job

    def __init__(
        self, scope: Construct, construct_id: str, *, service: BaseService, topic_name: str
    ) -> None:
        super().__init__(scope, construct_id, service=service, topic_name=topic_name)
        self._queues: list[BaseQueue] = []
        self._direct_publishers: list[iam.IGrantable] = []

    def add_subscription(
        self,
        queue: BaseQueue,
        *,
        filter_policy: Mapping[str, Any] | None = None,
        filter_on_body: bool = False,
        raw: bool = True,
    ) -> Construct:
        """Deliver to `queue`. With `raw=False`, each message comes in SNS's envelope."""
        if queue.service.deployment != self.service.deployment:
            raise ValueError(f"The queue {queue.queue_name} is in another service.")
        if queue.fifo and not (self.fifo or Token.is_unresolved(self.topic_name)):
            raise ValueError(f"The FIFO queue {queue.queue_name} needs a FIFO topic.")
        if queue in self._queues:
            raise ValueError(f"The queue {queue.queue_name} already subscribes to this topic.")
        attributes = delivery_attributes(filter_policy, filter_on_body=filter_on_body, raw=raw)
        with _as_value_error(f"The subscription of {queue.queue_name}"):
            subscription_attributes({}, _resolved(attributes))
        settings = {"topic": self.topic_name, "queue": queue.queue_name, "attributes": attributes}
        # As in `aws_sns`, it lives beside the queue, whose stack usually depends on the topic's.
        construct_id = f"Subscription{Names.unique_id(self)}"
        resource = queue.service.declare(
            queue, construct_id, kind="Subscription", settings=settings
        )
        resource.node.add_dependency(*self.resources, *queue.resources)
        self._queues.append(queue)
        for grantee in self._direct_publishers:
            queue.grant_direct_access(grantee, send=True)
        return resource

    def grant_publish(self, grantee: iam.IGrantable) -> iam.Grant:
        return grant_right(self, self.topic_name, grantee, Right.PUBLISH)

    def grant_subscribe(self, grantee: iam.IGrantable) -> iam.Grant:
        """To subscribe a queue, the grantee also needs the admin right on that queue."""
        return grant_right(self, self.topic_name, grantee, Right.SUBSCRIBE)

    def grant_admin(self, grantee: iam.IGrantable) -> iam.Grant:
        return grant_right(self, self.topic_name, grantee, Right.TOPIC_ADMIN)

    def grant_direct_access(self, grantee: iam.IGrantable) -> None:
        """Allow publishing with `rowq.connect(direct=True)`, as a transaction needs.

        Such a publisher writes the copies itself. So it may also send to each queue that
        `add_subscription` adds to this construct, whether before or after this call.
        """
        grant_direct_publishing(self, grantee)
        self._direct_publishers.append(grantee)
        for queue in self._queues:
            queue.grant_direct_access(grantee, send=True)


class Topic(BaseTopic):
    """Creates the topic, or adopts the one of that name. A setting not given is left as it is.

    The topic outlives the construct, unless `removal_policy` is `DESTROY`.
    """

    # Imports a topic that another stack declares, or that is created outside any.
    from_topic_name = BaseTopic

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        service: BaseService,
        topic_name: str | None = None,
        removal_policy: RemovalPolicy = RemovalPolicy.RETAIN,
        tags: Mapping[str, str] | None = None,
        display_name: str | None = None,
        max_message_size_bytes: int | None = None,
        fifo: bool | None = None,
        content_based_deduplication: bool | None = None,
        fifo_throughput_scope: str | None = None,
    ) -> None:
        if removal_policy not in (RemovalPolicy.RETAIN, RemovalPolicy.DESTROY):
            raise ValueError("A topic's removal_policy is RETAIN or DESTROY.")
        super().__init__(scope, construct_id, service=service, topic_name=topic_name or "")
        self.fifo = self.fifo if fifo is None else fifo
        self.topic_name = self._generated_name() if topic_name is None else topic_name
        given = {
            "FifoTopic": self.fifo,
            "DisplayName": display_name,
            "MaximumMessageSize": max_message_size_bytes,
            "ContentBasedDeduplication": content_based_deduplication,
            "FifoThroughputScope": fifo_throughput_scope,
        }
        attributes = {name: _text(value) for name, value in given.items() if value is not None}
        with _as_value_error(f"The topic {self.topic_name}"):
            check_tags(tags or {})
            if not Token.is_unresolved(self.topic_name):
                check_topic_name(self.topic_name)
                topic_attributes(self.topic_name, {}, _resolved(attributes))
        settings = {
            "name": self.topic_name,
            "arn": self.topic_arn,
            "attributes": attributes,
            "tags": dict(tags or {}),
            "retain": removal_policy is RemovalPolicy.RETAIN,
        }
        self.resources.append(service.declare(self, "Resource", kind="Topic", settings=settings))

    def _generated_name(self) -> str:
        stem = Names.unique_resource_name(
            self,
            max_length=_GENERATED_NAME_CHARACTERS,
            separator="-",
            allowed_special_characters="-",
        )
        return stem + ".fifo" * self.fifo


def _text(value: object) -> str:
    return Token.as_string(value) if Token.is_unresolved(value) else str(value)


def _resolved(attributes: Mapping[str, str]) -> dict[str, str]:
    """Unresolved tokens are validated at deployment instead."""
    return {name: value for name, value in attributes.items() if not Token.is_unresolved(value)}


@contextmanager
def _as_value_error(subject: str) -> Iterator[None]:
    try:
        yield
    except QueueError as error:
        raise ValueError(f"{subject}: {error}") from None
