"""Makes the data set of the coming release afresh: `python -m tests.stored_data.make`.

It refuses to replace the set of a version that has been released, as users still have such data.
"""

import asyncio
import json
import shutil
import sys
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest import mock

import rowq
from rowq.access import Scope
from rowq.access.grants import Grants
from rowq.engine import Attribute, Engine, Order, Outgoing
from rowq.engine.base.clock import ManualClock
from rowq.engine.operations.receive_cleanup import MAX_LEASED_IN_PLACE
from rowq.jobs.queue_gauges import QueueGauges
from rowq.pump.concurrency import ConcurrencyLease, LeaseStore
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.settings import Settings
from rowq.store.dynamodb import DynamoStore
from rowq.store.payloads import DAYS, TAG, Payload, Pointer
from rowq.store.payloads.names import seal_digest
from rowq.store.resources import Resources, create_resources
from rowq.store.sqlite import SqliteStore
from rowq_cli.transfer import export_queue
from rowq_pytest.server import Server
from rowq_server.key_roots import ROOT_FILE
from rowq_server.payload_folder import PayloadFolder
from tests.rig import loopback, moto
from tests.stored_data import additions
from tests.stored_data.declaring import ROOT, declare_key
from tests.upgrade import release

SETS = Path(__file__).parent
TODAYS = SETS / f"release-{rowq.__version__}"
# 2027-01-01T12:00:00Z
MADE_MS = 1_798_804_800_000
DAY_S = 86_400
RESOURCES = Resources.named("stored")
ROLE = "arn:aws:iam::123456789012:role/worker"
ATTRIBUTES = {
    "text": Attribute("String", "café"),
    "price": Attribute("Number.euro", "12.5"),
    "blob": Attribute("Binary", b"\x00\xff"),
}
MEDIUM, LARGE = "m" * 2_000, "l" * 17_000
PAYLOAD_BYTES, SEAL = b"a payload", "0" * 32
PAYLOAD = Payload(
    "jobs",
    MADE_MS // 1000,
    len(PAYLOAD_BYTES),
    sha256(PAYLOAD_BYTES).hexdigest(),
    seal_digest("jobs", SEAL),
)
POINTER = Pointer(RESOURCES.bucket, PAYLOAD.key).body()
CONSUMER = Consumer(
    queue_arn="arn:aws:sqs:us-east-1:123456789012:jobs",
    function_arn="arn:aws:lambda:us-east-1:123456789012:function:work",
    settings=Settings(batch_size=5, filters=('{"body": ["plain"]}',)),
)


async def fill(store):
    """Write every kind of item. Returns what callers were told, and may present later."""
    await additions.fill(store, MADE_MS)
    engine = Engine(store, clock=ManualClock(MADE_MS), rng=Random(0))
    told = await _dead_letters(engine) | await _standard(engine) | await _fifo(engine)
    await engine.create_queue("temporary", {"IdleExpirySeconds": str(30 * DAY_S)}, {})
    await engine.create_queue("deleted", {}, {})
    await engine.delete_queue("deleted")
    await Grants(engine, mock.AsyncMock(return_value="AROATEST")).add(
        ROLE, Scope.of({"Consume": ["jobs"]})
    )
    await Consumers(engine, Random(0)).put(CONSUMER)
    until_ms = MADE_MS + 600_000
    await LeaseStore(engine, CONSUMER).change(
        lambda _: {"ticket": ConcurrencyLease(3, until_ms, until_ms)}
    )
    with mock.patch("rowq.jobs.queue_gauges.publish"):
        await QueueGauges(engine).run()
    told["key"] = await declare_key(engine, "Create")
    await engine.run_maintenance()
    return told | {"now_ms": engine.clock.now_ms(), "has_additions": True}


async def _send(engine, name, *bodies, **options):
    messages = [Outgoing(body, **options) for body in bodies]
    return [each.message_id for each in await engine.send(name, messages, sender_id="maker")]


async def _dead_letters(engine):
    """Of three, a move task that is still under way has taken one back."""
    arn = "arn:aws:sqs:us-east-1:123456789012:dead"
    policy = json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": 1})
    await engine.create_queue("dead", {}, {})
    await engine.create_queue("failing", {"RedrivePolicy": policy}, {})
    ids = await _send(engine, "failing", "dead 1", "dead 2", "dead 3")
    await engine.receive("failing", limit=10, visibility_s=0)
    await engine.receive("failing")
    engine.clock.advance(1_000)
    for order in (Order(dry_run=True), Order(per_second=1)):
        task = await engine.moves.start("dead", order)
        await engine.moves.advance("dead", task.id, for_ms=0)
    return {"dead_letter_id": ids[-1], "task_id": task.id}


async def _standard(engine):
    settings = {
        "DeduplicationWindowSeconds": "3600",
        "MaximumDelaySeconds": str(30 * DAY_S),
        "PriorityLevels": "2",
        "RetryBackoff": '{"initialSeconds": 5, "multiplier": 2, "maximumSeconds": 60}',
    }
    await engine.create_queue("jobs", settings, {"team": "café"})
    # A receiver parks a row only behind a crowd of leased ones.
    crowd = []
    for body in [*["crowd"] * MAX_LEASED_IN_PLACE, "parked"]:
        (parked_id,) = await _send(engine, "jobs", body)
        crowd += await engine.receive("jobs", visibility_s=600)
    await engine.delete("jobs", [each.receipt_handle for each in crowd[:-1]])
    await _send(engine, "jobs", "deleted", "leased", "plain")
    deleted, leased = await engine.receive("jobs", limit=2, visibility_s=600)
    await engine.delete("jobs", [deleted.receipt_handle])
    await _send(engine, "jobs", "described", attributes=ATTRIBUTES, trace_header="Root=1")
    await _send(engine, "jobs", MEDIUM)
    await _send(engine, "jobs", LARGE)
    await _send(engine, "jobs", POINTER, payload_seal=SEAL)
    await _send(engine, "jobs", "urgent", attributes={"rowq.priority": Attribute("Number", "1")})
    await _send(engine, "jobs", "delayed", delay_s=300)
    await _send(engine, "jobs", "scheduled", delay_s=20 * DAY_S)
    await _send(engine, "jobs", "tenant", group_id="acme")
    (once_id,) = await _send(engine, "jobs", "once", deduplication_id="once")
    return {"parked_id": parked_id, "once_id": once_id, "handle": leased.receipt_handle}


async def _fifo(engine):
    name = "orders.fifo"
    await engine.create_queue(name, {"FifoQueue": "true", "ContentBasedDeduplication": "true"}, {})
    await _send(engine, name, "drained", group_id="z")
    await engine.delete(name, [each.receipt_handle for each in await engine.receive(name)])
    ids = await _send(engine, name, "a 1", "a 2", "cancelled", "a 3", group_id="a")
    await _send(engine, name, LARGE, group_id="a")
    await engine.cancel_message(name, ids[2])
    (first,) = await engine.receive(name, visibility_s=600, attempt_id="attempt")
    return {"fifo_id": ids[0], "fifo_handle": first.receipt_handle}


def dump(session):
    """The tables' items as DynamoDB's JSON has them, and the bucket's objects."""
    dynamodb, s3, bucket = session.client("dynamodb"), session.client("s3"), RESOURCES.bucket
    tables = {
        table.value: dynamodb.scan(TableName=name)["Items"]
        for table, name in RESOURCES.tables.items()
    }
    objects = {
        each["Key"]: {
            "body": s3.get_object(Bucket=bucket, Key=each["Key"])["Body"].read(),
            "tags": s3.get_object_tagging(Bucket=bucket, Key=each["Key"])["TagSet"],
        }
        for each in s3.list_objects_v2(Bucket=bucket)["Contents"]
    }
    return {"tables": tables, "objects": objects}


async def on_sqlite(folder):
    async def chunks():
        yield PAYLOAD_BYTES

    store = SqliteStore(folder)
    told = await fill(store)
    await store.close()
    (folder / ROOT_FILE).write_text(ROOT)
    payloads = PayloadFolder(folder / "payloads", ManualClock(MADE_MS))
    await payloads.store(PAYLOAD, chunks())
    await payloads.keep(PAYLOAD, DAYS[1])
    return told


async def on_dynamodb(session):
    create_resources(RESOURCES, session)
    store = DynamoStore(RESOURCES, session)
    told = await fill(store)
    await store.close()
    session.client("s3").put_object(
        Bucket=RESOURCES.bucket, Key=PAYLOAD.key, Body=PAYLOAD_BYTES, Tagging=f"{TAG}={DAYS[1]}"
    )
    return told


def export(path):
    with Server().running() as server, server.serving(SqliteStore(None), ManualClock(MADE_MS)):
        client = rowq.connect(server.endpoint, key="local:local")
        queue = client.create_queue("jobs", PriorityLevels=2, MaximumDelaySeconds=30 * DAY_S)
        queue.send("leased")
        queue.receive(wait=0)
        queue.send("described", attributes=ATTRIBUTES, priority=1)
        queue.send("tenant", group_id="acme")
        queue.send("scheduled", delay=20 * DAY_S)
        with TemporaryDirectory() as folder:
            Path(folder, "payload").write_bytes(PAYLOAD_BYTES)
            queue.send_payload(Path(folder, "payload"))
        export_queue.export(queue, path, state=None, pattern=None)
        client.close()


def _write(path, document):
    text = json.dumps(document, indent=1, default=lambda data: b64encode(data).decode())
    path.write_text(f"{text}\n")


def main():
    if rowq.__version__ == release.VERSION:
        sys.exit(f"Version {release.VERSION} has been released. Raise rowq.__version__ first.")
    if (folder := TODAYS).exists():
        shutil.rmtree(folder)
    folder.mkdir()
    with loopback.harmless_environment() as nowhere:
        session = moto.session(nowhere)
        told = {
            "sqlite": asyncio.run(on_sqlite(folder / "sqlite")),
            "dynamodb": asyncio.run(on_dynamodb(session)),
        }
        _write(folder / "dynamodb.json", dump(session))
        _write(folder / "told.json", told)
        export(folder / "export.jsonl")


if __name__ == "__main__":
    main()
