"""A world that also uses rowq's own features: archives, limits, failures, topics and cron jobs."""

import json
from typing import ClassVar

from tests.behaviour.clients import text
from tests.fuzzing.world import QUEUES, World, arn

LIMITED = "limited"
TOPICS = ("events", "events.fifo")
RATE = {"limit": 100, "periodSeconds": 2, "burst": 20}
ATTRIBUTES = {
    "colour": text("red"),
    "total": text("5", "Number"),
    "tags": text('["a", 1, null]', "String.Array"),
}


def topic_arn(topic):
    return f"arn:aws:sns:eu-west-1:123456789012:{topic}"


class FeatureWorld(World):
    QUEUE_ATTRIBUTES: ClassVar = {"ArchiveSeconds": "3600"}

    async def fill_all(self):
        await super().fill_all()
        limits = {"GroupRateLimit": json.dumps(RATE), "DeduplicationMode": "replace"}
        await self.call("CreateQueue", QueueName=LIMITED, Attributes=limits)
        for group in "gh":
            await self.call("SendMessage", QueueUrl=LIMITED, MessageBody="a", MessageGroupId=group)
            await self.call("SetGroupLimits", QueueUrl=LIMITED, MessageGroupId=group, MaxInFlight=5)
        for topic, queue in zip(TOPICS, QUEUES, strict=True):
            kind = {"FifoTopic": "true", "ContentBasedDeduplication": "true"}
            await self.call("CreateTopic", Name=topic, Attributes=kind if "." in topic else {})
            self.subscriptions.append((await self.subscribe(topic, queue))["SubscriptionArn"])
        for name in ("first", "second"):
            await self.put_cron_job(Name=name, Expression="@yearly")
        await self.call("PutWebhook", QueueUrl=LIMITED, Url="https://app.test/hook")
        page = await self.call("ListCronJobs", QueueUrl="jobs", MaxResults=1)
        self.tokens["cron"] = page["NextToken"]

    async def subscribe(self, topic, queue, **attributes):
        members = {"Protocol": "sqs", "Endpoint": arn(queue), "Attributes": attributes}
        return await self.call("Subscribe", TopicArn=topic_arn(topic), Overwrite=True, **members)

    async def publish(self, message, **members):
        for topic in TOPICS:
            group = {"MessageGroupId": "g"} if "." in topic else {}
            await self.call(
                "Publish", TopicArn=topic_arn(topic), Message=message, **group, **members
            )

    async def put_cron_job(self, **members):
        return await self.call("PutCronJob", QueueUrl="jobs", MessageBody="due", **members)

    async def carry_on(self):
        await super().carry_on()
        self.clock.advance(60_000)
        await self.engine.cron.scheduler.run(self.clock.now_ms() + 1_000)
        await self.publish("later", MessageAttributes=ATTRIBUTES)
        await self.call("ReceiveMessage", QueueUrl=LIMITED, MaxNumberOfMessages=10)
        await self.call("ListGroups", QueueUrl=LIMITED)
        await self.call("DescribeQueues")
        await self.call("ListRecentTasks")
        forms = [f"ListCronJobs&QueueUrl={queue}" for queue in QUEUES]
        forms += [
            f"GetSubscriptionAttributes&SubscriptionArn={each}" for each in self.subscriptions
        ]
        forms += [f"GetTopicAttributes&TopicArn={topic_arn(TOPICS[0])}", "ListSubscriptions"]
        forms += [f"ListTagsForResource&ResourceArn={topic_arn(TOPICS[0])}"]
        forms += [f"GetWebhook&QueueUrl={LIMITED}", "PeekMessages&QueueUrl=jobs&State=ARCHIVED"]
        for form in forms:
            await self.raw(f"Action={form}".encode(), {})
