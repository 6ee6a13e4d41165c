"""Clients that keep a server busy, and a ledger of what it has promised them."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

from tests.behaviour.clients import entries
from tests.server.raw import post, read_response

FIFO = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
# These sizes put a body in its row, in a separate item, and across many database pages.
PADDINGS = [0] * 12 + [500] * 6 + [20_000, 100_000]
LARGEST_PADDING = 1_000_000


def dead_letters_to(queue):
    arn = f"arn:aws:sqs:us-east-1:000000000000:{queue}"
    return {"RedrivePolicy": json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": 1})}


QUEUES = {
    "jobs": {},
    "jobs.fifo": FIFO,
    "dead": {},
    "dead.fifo": FIFO,
    "failing": dead_letters_to("dead"),
    "failing.fifo": FIFO | dead_letters_to("dead.fifo"),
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


def body_of(name):
    """A message is named by its queue, its sender, its number and its padding."""
    label = json.dumps(name)
    return f"{label}\n{label * (name[3] // len(label))}"


class Load:
    def __init__(self, rng):
        self.rng = rng
        self.sent, self.deleted, self.breaches = set(), {}, []
        # A delete that got no response may or may not have been carried out.
        self._in_doubt = set()
        self._numbers = itertools.count()
        self._last_deleted = {}
        self._progress = asyncio.Semaphore(0)

    async def create_queues(self, port):
        async with client(port) as call:
            for name, attributes in QUEUES.items():
                await call("CreateQueue", QueueName=name, Attributes=attributes)

    async def run(self, port):
        """Send, receive and delete until the server dies."""
        queues = [name for name in QUEUES if "dead" not in name]
        senders = [partial(self._send, queue, sender) for queue in queues for sender in "ab"]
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

    async def _holds_any(self, call, queue):
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        counts = await call("GetQueueAttributes", QueueUrl=queue, AttributeNames=names)
        return set(counts["Attributes"].values()) != {"0"}

    async def _send(self, queue, sender, call):
        paddings = self.rng.choices(PADDINGS, k=self.rng.choice([1, 1, 3, 10]))
        if self.rng.random() < 0.01:
            paddings = [LARGEST_PADDING]
        names = [(queue, sender, next(self._numbers), padding) for padding in paddings]
        group = {"MessageGroupId": sender} if "." in queue else {}
        batch = entries("MessageBody", map(body_of, names), **group)
        assert "Failed" not in await call("SendMessageBatch", QueueUrl=queue, Entries=batch)
        self.sent.update(names)

    async def _receive(self, queue, call):
        began, fails = next(self._numbers), "failing" in queue
        members = {
            "QueueUrl": queue,
            "MaxNumberOfMessages": 10,
            "VisibilityTimeout": int(not fails),
        }
        messages = (await call("ReceiveMessage", **members)).get("Messages", [])
        names = [tuple(json.loads(each["Body"].partition("\n")[0])) for each in messages]
        for name, message in zip(names, messages, strict=True):
            if message["Body"] != body_of(name):
                self.breaches.append(f"{name} was damaged")
            if self.deleted.get(name, began) < began:
                self.breaches.append(f"{name} came back after its delete")
            if queue == "jobs.fifo" and name[2] < self._last_deleted.get(name[:2], 0):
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
