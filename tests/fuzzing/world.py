"""A service whose queues hold every kind of message, and which fails a test on any fault."""

import json
import re
from contextlib import asynccontextmanager
from random import Random
from typing import ClassVar
from xml.etree import ElementTree

from rowq.access import EVERYTHING, AccessKey, Caller, KeyAuthenticator, Registry
from rowq.access.issued_keys import fixed_root
from rowq.engine import Engine
from rowq.engine.base.clock import ManualClock
from rowq.protocol import Request, Service
from rowq.protocol.actions import BY_NAME
from rowq.pump.consumers import Consumers
from rowq.store.sqlite import SqliteStore
from rowq.webhooks import AddressPolicy, Webhooks
from rowq_server.payload_folder import PayloadFolder

NOW_MS = 1_800_000_000_000
KEY = AccessKey("admin", "secret", EVERYTHING)
QUEUES = ("jobs", "jobs.fifo")
BODIES = ['{"kind":"paid","total":5,"from":"10.0.0.1","tags":[["a"],{"b":null}]}', "text", "é"]
FAULT_OF_AN_ENTRY = re.compile(rb'"SenderFault": ?false|<SenderFault>false')


def arn(queue):
    return f"arn:aws:sqs:eu-west-1:123456789012:{queue}"


def dead(queue):
    return queue.replace("jobs", "dead")


class EveryPayload(PayloadFolder):
    async def keep(self, payload, days):
        return True


class World:
    """Every one is the same, down to its ids and handles."""

    QUEUE_ATTRIBUTES: ClassVar = {}

    def __init__(self, store):
        self.clock = ManualClock(NOW_MS)
        self.background_errors, self.refusals = [], []
        self.engine = Engine(
            store,
            clock=self.clock,
            rng=Random(0),
            on_background_error=lambda *error: self.background_errors.append(error),
        )
        self.engine.stop_waiting()
        self._keys = KeyAuthenticator(self._find_key, self.clock)
        pumps = Consumers(self.engine, Random(0))
        self.webhooks = Webhooks(self.engine, fixed_root("r" * 32), AddressPolicy(), pumps)
        self.service = Service(
            self.engine,
            self,
            account="123456789012",
            region="eu-west-1",
            registry=Registry(self.engine, fixed_root("r" * 32)),
            webhooks=self.webhooks,
            payloads=EveryPayload(None, self.clock),
        )
        self.handles, self.ids, self.tokens, self.tasks = {}, {}, {}, []
        self.subscriptions = []

    async def authenticate(self, request):
        if "authorization" in request.headers:
            return await self._keys.authenticate(request)
        return Caller(KEY.id, EVERYTHING, secure=True)

    async def _find_key(self, key_id):
        return KEY if key_id == KEY.id else None

    async def raw(self, body, headers, *, path="/", query=""):
        """The answer is no fault, is well formed, and gives a reason if it is a refusal."""
        request = Request("POST", path, query, {"host": "queue.test", **headers}, body, "https")
        response = await self.service.handle(request)
        assert response.status < 500, (request.headers, body, response.error)
        if response.headers["content-type"] == "text/xml":
            reason = ElementTree.fromstring(response.body).findtext(".//{*}Error/{*}Message")
        else:
            reason = b'"message"' in response.body.lower() and json.loads(response.body)
        assert response.status == 200 or reason or response.error == "UnknownOperation"
        assert not FAULT_OF_AN_ENTRY.search(response.body), (body, response.body)
        if response.status != 200:
            self.refusals.append(reason)
        return response

    async def call(self, action, /, **members):
        target = {"x-amz-target": BY_NAME[action].operation.target}
        return json.loads((await self.raw(json.dumps(members).encode(), target)).body)

    async def fill_all(self):
        for queue in QUEUES:
            await self.fill(queue)
        await self.start_move("jobs.fifo")

    async def fill(self, queue):
        kind = {"FifoQueue": "true", "ContentBasedDeduplication": "true"} if "." in queue else {}
        kind |= self.QUEUE_ATTRIBUTES
        policy = json.dumps({"deadLetterTargetArn": arn(dead(queue)), "maxReceiveCount": 2})
        await self.call("CreateQueue", QueueName=dead(queue), Attributes=kind)
        await self.call("CreateQueue", QueueName=queue, Attributes=kind | {"RedrivePolicy": policy})
        await self._send(queue, ["dead 1", "dead 2"])
        for _ in range(3):
            await self._receive(queue, VisibilityTimeout=0)
        self.ids[queue] = await self._send(queue, BODIES) + await self._send(queue, ["x" * 20_000])
        self.handles[queue] = [each["ReceiptHandle"] for each in await self._receive(queue, 2)]
        page = await self.call("PeekMessages", QueueUrl=queue, MaxResults=1)
        self.tokens[queue] = page["NextToken"]

    async def start_move(self, queue):
        task = await self.call("StartMessageMoveTask", SourceArn=arn(dead(queue)))
        self.tasks.append(task["TaskHandle"])

    async def advance_tasks(self):
        for source, task_id in await self.engine.moves.under_way():
            await self.engine.moves.advance(source, task_id, for_ms=0)

    async def carry_on(self):
        """Whatever was accepted must not make a later request fail."""
        await self.advance_tasks()
        self.clock.advance(31_000)
        for queue in QUEUES:
            await self.call("ListMessageMoveTasks", SourceArn=arn(dead(queue)))
            await self._receive(queue, AttributeNames=["All"], MessageAttributeNames=["All"])
            form = f"Action=GetQueueAttributes&QueueUrl={queue}&AttributeName=All"
            await self.raw(form.encode(), {})

    async def _send(self, queue, bodies):
        group = {"MessageGroupId": "g"} if "." in queue else {}
        batch = [{"Id": str(n), "MessageBody": body} | group for n, body in enumerate(bodies)]
        sent = await self.call("SendMessageBatch", QueueUrl=queue, Entries=batch)
        return [entry["MessageId"] for entry in sent["Successful"]]

    async def _receive(self, queue, limit=10, **members):
        members |= {"QueueUrl": queue, "MaxNumberOfMessages": limit}
        return (await self.call("ReceiveMessage", **members)).get("Messages", [])


@asynccontextmanager
async def filled_world(kind=World):
    store = SqliteStore(None)
    try:
        world = kind(store)
        await world.fill_all()
        yield world
        await world.carry_on()
        assert not world.background_errors
    finally:
        await store.close()
