"""Data that an earlier run of `make` stored is opened and drained by today's code."""

import json
import shutil
import sqlite3
from base64 import b64decode
from collections import defaultdict
from contextlib import closing, nullcontext
from datetime import datetime
from random import Random
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlencode

import msgspec
import pytest
from aws_lambda_powertools.metrics import MetricUnit
from click.testing import CliRunner

import rowq
from rowq.access import Scope
from rowq.access.grants import Grants
from rowq.access.issued_keys import IssuedKeys, fixed_root
from rowq.engine import Engine, Outgoing, State, Status
from rowq.engine.base.clock import ManualClock
from rowq.jobs.queue_gauges import QueueGauges
from rowq.pump.concurrency import LeaseStore
from rowq.pump.consumers import Consumers
from rowq.store import Table, lifetimes
from rowq.store.dynamodb import DynamoStore, item_from_wire
from rowq.store.payloads import DAYS, Payload
from rowq.store.payloads.s3 import S3Payloads
from rowq.store.resources import create_resources
from rowq.store.sqlite import SqliteStore
from rowq_cli.main import main
from rowq_pytest.server import Server
from rowq_server import key_roots
from rowq_server.payload_folder import PayloadFolder
from tests.aws_limits.strict import Strict
from tests.stored_data import additions, declaring, kinds, make
from tests.stored_data.make import DAY_S, LARGE, MEDIUM, POINTER, RESOURCES, TODAYS

every_set = pytest.mark.parametrize(
    "folder",
    sorted(each.parent for each in make.SETS.glob("*/told.json")),
    ids=lambda path: path.name,
)


def restore(folder, session):
    stored = json.loads((folder / "dynamodb.json").read_text())
    create_resources(RESOURCES, session)
    dynamodb, s3 = session.client("dynamodb"), session.client("s3")
    for table, items in stored["tables"].items():
        for item in items:
            binary = {name: {"B": b64decode(v["B"])} for name, v in item.items() if "B" in v}
            dynamodb.put_item(TableName=RESOURCES.tables[table], Item=item | binary)
    for key, each in stored["objects"].items():
        tags = urlencode({tag["Key"]: tag["Value"] for tag in each["tags"]})
        s3.put_object(Bucket=RESOURCES.bucket, Key=key, Body=b64decode(each["body"]), Tagging=tags)


@pytest.fixture(params=["sqlite", "dynamodb"])
async def opened(request, folder, tmp_path, nowhere):
    told = json.loads((folder / "told.json").read_text())[request.param]
    clock = ManualClock(told["now_ms"] + 10_000)
    if request.param == "sqlite":
        copy = shutil.copytree(folder / "sqlite", tmp_path / "data")
        store, root = SqliteStore(copy), key_roots.in_folder(copy)
        payloads = PayloadFolder(copy / "payloads", clock)
    else:
        restore(folder, request.getfixturevalue("moto_session"))
        session, root = Strict(nowhere).session, fixed_root(declaring.ROOT)
        store, payloads = DynamoStore(RESOURCES, session), S3Payloads(RESOURCES.bucket, session)
    engine = Engine(store, clock=clock, rng=Random(1))
    yield SimpleNamespace(engine=engine, told=told, root=root, payloads=payloads)
    await store.close()


async def drain(engine, name):
    drained = []
    while deliveries := await engine.receive(name, limit=10):
        drained += deliveries
        assert not any(await engine.delete(name, [each.receipt_handle for each in deliveries]))
    return drained


def bodies(messages):
    return [each.body for each in messages]


@every_set
async def test_a_data_set_is_opened_and_drained(opened):
    engine, told = opened.engine, opened.told
    names = await engine.list_queues("", after="", limit=100)
    added = additions.QUEUES if told.get("has_additions") else []
    assert names == sorted(["dead", "failing", "jobs", "orders.fifo", "temporary", *added])
    await check_callers_and_consumers(engine, told, opened.root)
    if added:
        await additions.check(engine, drain)
    await drain_dead_letters(engine, told)
    await drain_fifo(engine, told)
    await drain_standard(engine, told, opened.payloads)
    if added:
        await additions.check_schedule(engine, drain)
    for name in await engine.list_queues("", after="", limit=100):
        assert (await engine.counts(name))[:3] == (0, 0, 0)


async def check_callers_and_consumers(engine, told, root):
    keys = IssuedKeys(engine, root)
    key = await keys.find(told["key"]["id"])
    assert (key.secret, key.scope) == (told["key"]["secret"], Scope.of({"Send": ["jobs"]}))
    await declaring.declare_key(engine, "Delete")
    assert await keys.page("", 10) == []
    (grant,) = await Grants(engine).page("", 10)
    assert (grant.arn, grant.scope) == (make.ROLE, Scope.of({"Consume": ["jobs"]}))
    function, *webhooks = await Consumers(engine, Random(0)).all()
    assert function == make.CONSUMER
    assert [each.queue for each in webhooks] == (["posted"] if told.get("has_additions") else [])
    assert (await LeaseStore(engine, make.CONSUMER).read())["ticket"].calls == 3
    with mock.patch("rowq.jobs.queue_gauges.publish") as publish:
        await QueueGauges(engine).run()
    dead_letters = 5 if told.get("has_additions") else 2
    assert ("DeadLetters", [dead_letters], MetricUnit.Count) in publish.call_args.args[0]


async def drain_dead_letters(engine, told):
    assert await engine.list_sources("dead", after="", limit=10) == ["failing"]
    assert (await engine.get_message("dead", told["dead_letter_id"])).body == "dead 3"
    assert await engine.moves.under_way() == [("dead", told["task_id"])]
    await engine.moves.advance("dead", told["task_id"], for_ms=10_000)
    tasks = await engine.moves.latest("dead", 10)
    assert [(task.status, task.moved) for task in tasks] == [(Status.COMPLETED, 3)] * 2
    assert bodies(await drain(engine, "failing")) == ["dead 1", "dead 2", "dead 3"]


async def drain_fifo(engine, told):
    name = "orders.fifo"
    (repeat,) = await engine.send(name, [Outgoing("a 1", group_id="a")], sender_id="test")
    assert repeat.message_id == told["fifo_id"]
    assert await engine.receive(name) == []
    (again,) = await engine.receive(name, attempt_id="attempt")
    assert (again.body, again.receipt_handle) == ("a 1", told["fifo_handle"])
    assert await engine.delete(name, [told["fifo_handle"]]) == [None]
    await engine.send(name, [Outgoing("a 4", group_id="a")], sender_id="test")
    assert bodies(await drain(engine, name)) == ["a 2", "a 3", LARGE, "a 4"]


async def drain_standard(engine, told, payloads):
    assert await engine.tags("jobs") == {"team": "café"}
    assert (await engine.counts("jobs"))[:3] == (8, 2, 2)
    (repeat,) = await engine.send("jobs", [Outgoing("2", deduplication_id="once")], sender_id="me")
    assert repeat.message_id == told["once_id"]
    assert (await engine.get_message("jobs", told["parked_id"])).state is State.IN_FLIGHT
    assert await engine.change_visibility("jobs", [(told["handle"], 60)]) == [None]
    peeked = {each.body: each for each in (await engine.peek("jobs", limit=100)).messages}
    payload = Payload.in_body(POINTER)
    assert payload.is_sealed_by(peeked[POINTER].payload_seal)
    assert await payloads.keep(payload, DAYS[2])

    first, *others = await drain(engine, "jobs")
    assert first.body == "urgent"
    expected = ["plain", "described", MEDIUM, LARGE, POINTER, "tenant", "once"]
    assert sorted(bodies(others)) == sorted(expected)
    described = next(each for each in others if each.body == "described")
    assert described.attributes == make.ATTRIBUTES
    assert described.system_attributes["AWSTraceHeader"] == "Root=1"
    engine.clock.advance(700_000)
    later = await drain(engine, "jobs")
    receives = {each.body: each.system_attributes["ApproximateReceiveCount"] for each in later}
    assert receives == {"leased": "2", "delayed": "1", "parked": "2"}
    engine.clock.advance(20 * DAY_S * 1000)
    assert bodies(await drain(engine, "jobs")) == ["scheduled"]


class WhenItWasMade(type):
    """Its instance stands for `datetime` where the library turns a due time into a delay."""

    def __instancecheck__(cls, value):
        return isinstance(value, datetime)

    def now(cls, zone):
        return datetime.fromtimestamp(make.MADE_MS / 1000, zone)


@every_set
def test_an_export_is_imported_and_drained(folder):
    clock = ManualClock(make.MADE_MS)
    with (
        Server().running() as server,
        server.serving(SqliteStore(None), clock),
        rowq.connect(server.endpoint, key="local:local") as client,
        mock.patch("rowq_cli.connection.connect", return_value=nullcontext(client)),
        mock.patch("rowq.client.values.datetime", WhenItWasMade("datetime", (), {})),
    ):
        queue = client.create_queue("copy", PriorityLevels=2, MaximumDelaySeconds=30 * DAY_S)
        result = CliRunner().invoke(main, ["import", "copy", str(folder / "export.jsonl")])
        assert result.exit_code == 0, result.output
        first, *others = messages = queue.receive(10, wait=0)
        assert first.body == "described"
        assert first.typed_attributes.items() >= make.ATTRIBUTES.items()
        (large,) = [each for each in others if Payload.in_body(each.body)]
        assert Payload.in_body(large.body).sha256 == make.PAYLOAD.sha256
        small = {(each.body, each.group_id) for each in others if each is not large}
        assert small == {("leased", None), ("tenant", "acme")}
        queue.delete_many(messages)
        server.advance(20 * DAY_S - 60)
        assert queue.receive(wait=0) == []
        server.advance(120)
        assert bodies(queue.receive(wait=0)) == ["scheduled"]


def in_sqlite(folder, tmp_path):
    with closing(sqlite3.connect(shutil.copy(folder / "rowq.db", tmp_path))) as database:
        return [
            (table, partition, sort, msgspec.msgpack.decode(item))
            for table in Table
            for partition, sort, item in database.execute(f"SELECT p, s, item FROM {table}")
        ]


def in_dynamodb(dumped):
    return [
        (table, item["p"]["S"], item["s"]["S"], item_from_wire(item))
        for table, items in dumped["tables"].items()
        for item in items
    ]


def shapes(items):
    """For each kind, its attributes with their types, and the members of its record."""
    found = defaultdict(set)
    for *key, item in items:
        found[kinds.kind_of(*key)] |= {
            *((name, type(value)) for name, value in item.items() if not name.isdigit()),
            *json.loads(item.get("record", "{}")),
        }
    return dict(found)


def test_every_maker_of_keys_has_its_kinds_listed():
    assert kinds.makers_of_keys() == kinds.KINDS.keys() | kinds.READERS


def test_todays_sets_hold_every_kind_of_item(tmp_path):
    dumped = json.loads((TODAYS / "dynamodb.json").read_text())
    assert shapes(in_dynamodb(dumped)).keys() == kinds.PATTERNS
    # SQLite's rows hold what DynamoDB keeps beside them, and its erasure rounds are not stored.
    lacking = kinds.PATTERNS ^ shapes(in_sqlite(TODAYS / "sqlite", tmp_path)).keys()
    assert sorted(each.split()[-1] for each in lacking) == ["body", "round"]
    assert {key.partition("/")[0] for key in dumped["objects"]} == {lifetimes.STANDARD, "payloads"}


async def test_todays_code_writes_what_todays_set_holds(tmp_path):
    """If this fails, the format has changed: see docs/internals/storage.md."""
    await make.on_sqlite(tmp_path / "new")
    new, committed = (in_sqlite(each, tmp_path) for each in (tmp_path / "new", TODAYS / "sqlite"))
    assert shapes(new) == shapes(committed)
