"""Topics, their subscriptions, and publishing to one."""

import json
from typing import ClassVar

import rowq
from rowq.client.sync.paging import paged
from rowq.engine import queue_name_in_arn
from rowq_cli.console.calls.call import Call
from rowq_cli.console.calls.errors import BadField
from rowq_cli.console.calls.queues import counted_by_name
from rowq_cli.console.calls.send import MESSAGE_FIELDS, TypedAttribute, attributes_of


class Topics(Call):
    """Each topic, with those of its subscriptions that the caller may list."""

    def run(self, client: rowq.Client) -> object:
        queues: dict[str, list[str]] = {topic.name: [] for topic in client.topics()}
        for each in paged(client.call, "ListSubscriptions", "Subscriptions"):
            topic = each["TopicArn"].rpartition(":")[2]
            queues.setdefault(topic, []).append(queue_name_in_arn(each["Endpoint"]))
        return [{"name": name, "queues": found} for name, found in queues.items()]


class Subscriptions(Call):
    topic: str

    def run(self, client: rowq.Client) -> object:
        found = list(client.topic(self.topic).subscriptions())
        counted = counted_by_name(client, [each.queue for each in found])
        return [
            {
                "queue": each.queue,
                "filter": json.dumps(each.filter, ensure_ascii=False) if each.filter else None,
                "filter_on_body": each.filter_on_body,
                "raw": each.raw,
                "counted": counted.get(each.queue),
            }
            for each in found
        ]


class CreateTopic(Call):
    FIELDS: ClassVar = {"topic": "[Nn]ame"}

    topic: str

    def run(self, client: rowq.Client) -> None:
        if any(each.name == self.topic for each in client.topics()):
            raise BadField("topic", f"The topic {self.topic} already exists.")
        client.create_topic(self.topic)


class DeleteTopic(Call):
    topic: str

    def run(self, client: rowq.Client) -> None:
        client.topic(self.topic).delete()


class Subscribe(Call):
    FIELDS: ClassVar = {"filter": "[Ff]ilter", "queue": "Endpoint|[Qq]ueue"}

    topic: str
    queue: str
    filter: str
    filter_on_body: bool
    raw: bool

    def run(self, client: rowq.Client) -> None:
        topic, queue = client.topic(self.topic), client.queue(self.queue)
        # Subscribing again would replace its filter without a word.
        if any(each.queue == queue.name for each in topic.subscriptions()):
            raise BadField("queue", f"{queue.name} already subscribes to this topic.")
        policy = self.filter.strip() or None
        on_body = self.filter_on_body and policy is not None
        topic.subscribe(queue, filter=policy, filter_on_body=on_body, raw=self.raw)


class Unsubscribe(Call):
    topic: str
    queue: str

    def run(self, client: rowq.Client) -> None:
        client.topic(self.topic).unsubscribe(self.queue)


class Publish(Call):
    FIELDS: ClassVar = MESSAGE_FIELDS | {"body": r"parameter: Message |message body"}

    topic: str
    body: str
    attributes: tuple[TypedAttribute, ...] = ()
    group_id: str = ""
    deduplication_id: str = ""

    def run(self, client: rowq.Client) -> None:
        published = client.topic(self.topic).publish(
            self.body,
            attributes=attributes_of(self.attributes),
            group_id=self.group_id.strip() or None,
            deduplication_id=self.deduplication_id.strip() or None,
        )
        if published.duplicate:
            raise BadField("deduplication_id", "Not published. It was dropped as a duplicate.")
