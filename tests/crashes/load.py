"""Clients that keep a server busy, and a ledger of what it has promised them."""

import asyncio
import itertools
import json
from collections import Counter
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

from tests.behaviour.clients import entries
from tests.server.raw import post, read_response

FIFO = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
# These sizes put a body in its row, in a separate item, and across many database pages.
PADDINGS = [0] * 12 + [500] * 6 + [20_000, 100_000]
LARGEST_PADDING = 1_000_000


def arn(queue):
    return f"arn:aws:sqs:us-east-1:000000000000:{queue}"


def dead_letters_to(queue):
    return {"RedrivePolicy": json.dumps({"deadLetterTargetArn": arn(queue), "maxReceiveCount": 1})}


ARCHIVE = {"ArchiveSeconds": "86400"}
# The load meets each of these limits, but a killed server's leases are short.
LIMITS = {
    "RateLimit": json.dumps({"limit": 2_000, "periodSeconds": 1, "burst": 30}),
    "MaxInFlight": "25",
    "GroupRateLimit": json.dumps({"limit": 1_000, "periodSeconds": 1, "burst": 15}),
}
QUEUES = {
    "jobs": {},
    "jobs.fifo": FIFO,
    "dead": {},
    "dead.fifo": FIFO,
    "failing": dead_letters_to("dead"),
    "failing.fifo": FIFO | dead_letters_to("dead.fifo"),
    "limited": ARCHIVE | LIMITS | {"GroupMaxInFlight": "15"},
    "copies": ARCHIVE,
    "copies.fifo": FIFO | ARCHIVE | LIMITS,
}
TOPIC = "arn:aws:sns:us-east-1:000000000000:events.fifo"
SUBSCRIBED = ("copies", "copies.fifo")
# Each of these queues may deliver this many messages in the whole test, however often it restarts.
ALLOWANCE = 2
_WEEKLY = json.dumps({"limit": 1, "periodSeconds": 604_800, "burst": ALLOWANCE})
EXHAUSTED = {
    "rate": {"RateLimit": _WEEKLY},
    "cap": {"MaxInFlight": str(ALLOWANCE)},
    "group-rate": {"GroupRateLimit": _WEEKLY},
    "group-cap": {"GroupMaxInFlight": str(ALLOWANCE)},
}


@asynccontextmanager
async def client(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def call(action, **members):
        writer.write(post(action, members))
        status, text = await read_response(reader)
        assert status == 200, text
        return json.loads(text)

    with closing(writer):
        yield call


async def archive_of(port, queue):
    async with client(port) as call:
        members = {"QueueUrl": queue, "State": "ARCHIVED", "MaxResults": 100}
        while True:
            page = await call("PeekMessages", **members)
            for message in page.get("Messages", []):
                yield message
            if "NextToken" not in page:
                return
            members["NextToken"] = page["NextToken"]


def body_of(name):
    """A message is named by its queue, its sender, its number and its padding."""
    label = json.dumps(name)
    return f"{label}\n{label * (name[3] // len(label))}"


def name_of(message):
    return tuple(json.loads(message["Body"].partition("\n")[0]))


def in_ledger(name, queue):
    """Each copy of a published message is followed by itself, under the name of its queue."""
    return (queue, *name[1:]) if name[0] == TOPIC else name


class Load:
    def __init__(self, rng):
        self.rng = rng
        self.sent, self.deleted, self.breaches = set(), {}, []
        # A delete that got no response may or may not have been carried out.
        self._in_doubt = set()
        self._numbers = itertools.count()
        self._last_deleted = {}
        self._allowed = Counter()
        self._progress = asyncio.Semaphore(0)

    async def create_queues(self, port):
        async with client(port) as call:
            for name, attributes in (QUEUES | EXHAUSTED).items():
                await call("CreateQueue", QueueName=name, Attributes=attributes)
            kind = {"FifoTopic": "true", "ContentBasedDeduplication": "true"}
            await call("CreateTopic", Name="events.fifo", Attributes=kind)
            for name in SUBSCRIBED:
                members = {"Endpoint": arn(name), "Attributes": {"RawMessageDelivery": "true"}}
                await call("Subscribe", TopicArn=TOPIC, Protocol="sqs", **members)

    async def try_exhausted_limits(self, port):
        """A restart must not give back a token or a place that has been taken."""
        async with client(port) as call:
            for queue in EXHAUSTED:
                batch = entries("MessageBody", "a" * (ALLOWANCE + 1), MessageGroupId="a")
                await call("SendMessageBatch", QueueUrl=queue, Entries=batch)
                members = {"MaxNumberOfMessages": 10, "VisibilityTimeout": 43_200}
                received = await call("ReceiveMessage", QueueUrl=queue, **members)
                self._allowed[queue] += len(received.get("Messages", []))
                if self._allowed[queue] != ALLOWANCE:
                    self.breaches.append(f"{queue} allowed {self._allowed[queue]} deliveries")

    async def run(self, port):
        """Send, receive and delete until the server dies."""
        queues = [name for name in QUEUES if "dead" not in name and name not in SUBSCRIBED]
        senders = [partial(self._send, queue, sender) for queue in queues for sender in "ab"]
        senders.append(partial(self._publish, "a"))
        receivers = [partial(self._receive, queue) for queue in [*QUEUES, "jobs"]]

        async def repeat(step):
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                async with client(port) as call:
                    while True:
                        await step(call)

        await asyncio.gather(*map(repeat, senders + receivers))

    async def until_deleted(self, count):
        self._progress = asyncio.Semaphore(0)
        for _ in range(count):
            await self._progress.acquire()

    async def drain(self, port):
        async with client(port) as call:
            for queue in reversed(QUEUES):
                while await self._holds_any(call, queue):
                    while await self._receive(queue, call):
                        pass
                    await asyncio.sleep(0.02)  # A killed server's leases must expire.
        lost = self.sent - self.deleted.keys() - self._in_doubt
        self.breaches += [f"{name} was lost" for name in sorted(lost)]

    async def check_archives(self, port):
        """Each acknowledged send is archived, and so is the outcome of each acknowledged delete."""
        for queue in (
            name for name, attributes in QUEUES.items() if "ArchiveSeconds" in attributes
        ):
            archived, deleted = set(), set()
            async for message in archive_of(port, queue):
                archived.add(name := in_ledger(name_of(message), queue))
                if message["Attributes"].get("Outcome") == "DELETED":
                    deleted.add(name)
            for name in sorted(each for each in self.sent if each[0] == queue):
                if name not in archived:
                    self.breaches.append(f"{name} is not in the archive")
                elif name in self.deleted and name not in deleted:
                    self.breaches.append(f"{name} is not archived as deleted")

    async def _holds_any(self, call, queue):
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        counts = await call("GetQueueAttributes", QueueUrl=queue, AttributeNames=names)
        return set(counts["Attributes"].values()) != {"0"}

    async def _send(self, queue, sender, call):
        paddings = self.rng.choices(PADDINGS, k=self.rng.choice([1, 1, 3, 10]))
        if self.rng.random() < 0.01:
            paddings = [LARGEST_PADDING]
        names = [(queue, sender, next(self._numbers), padding) for padding in paddings]
        group = {"MessageGroupId": sender} if "." in queue or queue == "limited" else {}
        batch = entries("MessageBody", map(body_of, names), **group)
        assert "Failed" not in await call("SendMessageBatch", QueueUrl=queue, Entries=batch)
        self.sent.update(names)

    async def _publish(self, sender, call):
        paddings = self.rng.choices(PADDINGS, k=self.rng.choice([1, 2]))
        names = [(TOPIC, sender, next(self._numbers), padding) for padding in paddings]
        batch = entries("Message", map(body_of, names), MessageGroupId=sender)
        published = await call("PublishBatch", TopicArn=TOPIC, PublishBatchRequestEntries=batch)
        assert not published.get("Failed")
        self.sent.update(in_ledger(name, queue) for name in names for queue in SUBSCRIBED)

    async def _receive(self, queue, call):
        began, fails = next(self._numbers), "failing" in queue
        members = {
            "QueueUrl": queue,
            "MaxNumberOfMessages": 10,
            "VisibilityTimeout": int(not fails),
        }
        messages = (await call("ReceiveMessage", **members)).get("Messages", [])
        names = [in_ledger(name_of(each), queue) for each in messages]
        for name, message in zip(names, messages, strict=True):
            if message["Body"] != body_of(name_of(message)):
                self.breaches.append(f"{name} was damaged")
            if self.deleted.get(name, began) < began:
                self.breaches.append(f"{name} came back after its delete")
            if queue in ("jobs.fifo", "copies.fifo") and name[2] < self._last_deleted.get(
                name[:2], 0
            ):
                self.breaches.append(f"{name} came out of order")
        if messages and not fails:
            await self._delete(queue, call, names, [each["ReceiptHandle"] for each in messages])
        return bool(messages)

    async def _delete(self, queue, call, names, handles):
        self._in_doubt.update(names)
        batch = entries("ReceiptHandle", handles)
        outcome = await call("DeleteMessageBatch", QueueUrl=queue, Entries=batch)
        self._in_doubt.difference_update(names)
        for name in (names[int(entry["Id"])] for entry in outcome.get("Successful", [])):
            self.deleted.setdefault(name, next(self._numbers))
            self._last_deleted[name[:2]] = name[2]
            self._progress.release()
