"""Copies a second that a topic delivers to ten queues, beside other local SNS servers."""

import asyncio
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median
from urllib.parse import urlencode

import uvloop

from benchmarks.figures import Figure
from benchmarks.servers import start_servers
from benchmarks.sqs_load import BATCHES, Connection, batch_of, connected, consume, new_queue

QUEUES = 10
ROUNDS = 5
# Each of the connections publishes this many messages in a round.
MESSAGES = 50
OURS, *PEERS = SERVERS = "rowq on disk", "fauxqs on disk", "ministack in memory"
TARGET = 2


def _form(action: str, **parameters: str) -> bytes:
    return urlencode({"Action": action, "Version": "2010-03-31", **parameters}).encode()


async def _new_topic(connection: Connection, urls: list[str]) -> str:
    created = await connection.call_sns(_form("CreateTopic", Name=uuid.uuid4().hex))
    [arn] = re.findall("<TopicArn>(.*)</TopicArn>", created.decode())
    for url in urls:
        queue = await connection.call("GetQueueAttributes", QueueUrl=url, AttributeNames=["All"])
        endpoint = queue["Attributes"]["QueueArn"]
        await connection.call_sns(
            _form("Subscribe", TopicArn=arn, Protocol="sqs", Endpoint=endpoint)
        )
    return arn


def _publish_request(arn: str, batch: int) -> bytes:
    bodies = batch_of(batch)
    if batch == 1:
        return _form("Publish", TopicArn=arn, Message=bodies[0])
    entries = {}
    for number, body in enumerate(bodies, 1):
        prefix = f"PublishBatchRequestEntries.member.{number}"
        entries |= {f"{prefix}.Id": str(number), f"{prefix}.Message": body}
    return _form("PublishBatch", TopicArn=arn, **entries)


async def copies_per_second(port: int, batch: int) -> dict[str, float]:
    """Publish a fixed number of messages, and then receive and delete every copy in tens."""
    urls = [await new_queue(port) for _ in range(QUEUES)]
    async with connected(port, QUEUES) as connections, asyncio.timeout(120):
        request = _publish_request(await _new_topic(connections[0], urls), batch)
        per_queue = MESSAGES * len(connections)

        async def publish(connection: Connection) -> None:
            for _ in range(MESSAGES // batch):
                await connection.call_sns(request)

        async def drain(connection: Connection, url: str) -> None:
            deleted = 0
            while deleted < per_queue:
                deleted += await consume(connection, url, 10)

        start_s = time.perf_counter()
        await asyncio.gather(*map(publish, connections))
        published_s = time.perf_counter()
        await asyncio.gather(*map(drain, connections, urls))
        spans_s = {"published": published_s - start_s, "consumed": time.perf_counter() - start_s}
    return {stage: per_queue * QUEUES / span_s for stage, span_s in spans_s.items()}


def run() -> Iterator[Figure]:
    with ExitStack() as running:
        ports = start_servers(running)
        for label, batch in BATCHES.items():
            # The servers take turns, and the first round warms them up.
            rounds = [
                {name: uvloop.run(copies_per_second(ports[name], batch)) for name in SERVERS}
                for _ in range(1 + ROUNDS)
            ][1:]
            for stage in ("published", "consumed"):
                for name in SERVERS:
                    rate = median(rates[name][stage] for rates in rounds)
                    yield Figure(f"{label}, {stage}: {name}", rate)
                for peer in PEERS:
                    ratios = [rates[OURS][stage] / rates[peer][stage] for rates in rounds]
                    yield Figure.median_of(f"{label}, {stage}: / {peer}", ratios, at_least=TARGET)
