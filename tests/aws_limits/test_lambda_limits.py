"""The largest requests and answers, in text that swells, against Lambda's 6 MB, memory and time."""

import asyncio
import json
from base64 import b64encode
from random import Random

import pytest

from rowq.access import AccessKey, KeyAuthenticator
from rowq.access.scopes import EVERYTHING
from rowq.engine import Attribute, Engine, Order, Outgoing
from rowq.engine.model.attribute_table import MAX_MESSAGE_BYTES
from rowq.engine.model.validation import MAX_TRACE_HEADER_BYTES
from rowq.engine.operations.peek import MAX_PEEKED
from rowq.handlers.http import gateway
from rowq.protocol import Service
from rowq.pump import events
from rowq.store.sqlite import SqliteStore
from rowq.telemetry.request_metrics import RequestMetrics
from tests.handlers.events import ACCOUNT, KEY, Context, form_event, http_event, json_event

LAMBDA_BYTES = 6 * 2**20
QUEUE = {"QueueUrl": "jobs"}
# Of all characters, these swell most in XML, in JSON twice over, and when escaped as ASCII.
SWELLING = ["&", '"', "\U0001f4a1"]


class Store(SqliteStore):
    """Counts the bytes of the bodies that are read, and can leave a write without its answer."""

    fetched_bytes = 0
    writes_until_stall = None

    async def get_blob(self, name, *, start, end):
        self.fetched_bytes += end - start
        return await super().get_blob(name, start=start, end=end)

    async def write(self, write):
        return await self._perhaps_stalling(super().write(write))

    async def transact(self, writes, *, token):
        await self._perhaps_stalling(super().transact(writes, token=token))

    async def put_blob(self, name, data, *, expires_s):
        await self._perhaps_stalling(super().put_blob(name, data, expires_s=expires_s))

    async def _perhaps_stalling(self, writing):
        found = await writing
        if self.writes_until_stall is not None:
            self.writes_until_stall -= 1
            if self.writes_until_stall == 0:
                self.stalled()
                await asyncio.Event().wait()
        return found


@pytest.fixture
async def store():
    store = Store(None)
    yield store
    await store.close()


@pytest.fixture
def engine(store, clock):
    return Engine(store, clock=clock, rng=Random(0))


@pytest.fixture
def service(engine, clock, monkeypatch):
    async def find_key(key_id):
        return AccessKey(KEY["id"], KEY["secret"], EVERYTHING)

    monkeypatch.setenv("ROWQ_DEPLOYMENT", "limits")
    return Service(engine, KeyAuthenticator(find_key, clock), account=ACCOUNT, region="us-east-1")


@pytest.fixture
def invoke(engine, service):
    """Returns the answer's body. Lambda's runtime may or may not escape what is not ASCII."""

    async def invoke(event, status=200):
        assert len(json.dumps(event)) <= LAMBDA_BYTES
        answer = await gateway.respond(service, RequestMetrics(engine), event, Context())
        assert len(json.dumps(answer)) <= LAMBDA_BYTES
        assert answer["statusCode"] == status, answer["body"][:500]
        return answer["body"]

    return invoke


def filled(character, size_bytes):
    return character * (size_bytes // len(character.encode()))


def in_both_protocols(action, limit_name, limit):
    members = QUEUE | {limit_name: limit}
    lists = ["MessageAttributeNames", "AttributeNames"] if action == "ReceiveMessage" else []
    headers = {"x-amz-target": f"{'AmazonSQS' if lists else 'Rowq'}.{action}"}
    members |= {"VisibilityTimeout": 0} if lists else {}
    body = json.dumps(members | {name: ["All"] for name in lists}).encode()
    return [
        http_event(headers=headers, body=body),
        form_event(action, members | {f"{name[:-1]}.1": "All" for name in lists}),
    ]


@pytest.mark.parametrize("character", SWELLING, ids=ascii)
@pytest.mark.parametrize("in_an_attribute", [False, True])
async def test_the_largest_dead_letter_is_received_peeked_at_and_pushed(
    engine, create, invoke, clock, character, in_an_attribute
):
    await create("source", dead="jobs")
    text, trace = filled(character, MAX_MESSAGE_BYTES - 8), filled("&", MAX_TRACE_HEADER_BYTES)
    body, attributes = ("b", {"a": Attribute("String", text)}) if in_an_attribute else (text, {})
    largest = Outgoing(body, attributes, trace_header=trace, group_id="&" * 128)
    await engine.send("source", [largest], sender_id="&" * 128)
    await engine.receive("source", visibility_s=0)
    assert await engine.receive("source") == []
    # These fill what room it leaves.
    await engine.send("jobs", [Outgoing(filled(character, 10_600))] * 10, sender_id="&" * 128)
    for event in [
        *in_both_protocols("PeekMessages", "MaxResults", 10),
        *in_both_protocols("ReceiveMessage", "MaxNumberOfMessages", 10),
    ]:
        assert len(await invoke(event)) > 10_600 // 4
    pushed = []
    while deliveries := await engine.receive("jobs"):
        record = events.record(deliveries[0], f"arn:aws:sqs:us-east-1:{ACCOUNT}:jobs")
        assert len(events.event([events.encode(record)])) <= LAMBDA_BYTES
        pushed.append((deliveries[0].body, deliveries[0].attributes))
    assert (body, attributes) in pushed


async def test_a_peek_at_many_messages_with_the_most_markup_fits(engine, create, invoke):
    await create("jobs")
    attributes = {str(number): Attribute("String", "&") for number in range(10)}
    batch = [Outgoing("&" * 700, attributes)] * 10
    for _ in range(MAX_PEEKED // 10):
        await engine.send("jobs", batch, sender_id="&" * 128)
    for _ in range(MAX_PEEKED // 10):
        await engine.receive("jobs", limit=10)
    for event in in_both_protocols("PeekMessages", "MaxResults", MAX_PEEKED):
        assert (await invoke(event)).count("IN_FLIGHT") > MAX_PEEKED // 2


async def test_the_largest_sends_reach_lambda(create, invoke):
    await create("jobs")
    await invoke(json_event("SendMessage", QUEUE | {"MessageBody": filled("é", MAX_MESSAGE_BYTES)}))
    # In base64 this is all slashes, and a form then spends three bytes on each.
    value = b64encode(b"\xff" * (MAX_MESSAGE_BYTES - 8))
    attribute = {"Name": "a", "Value.DataType": "Binary", "Value.BinaryValue": value}
    members = {f"MessageAttribute.1.{name}": each for name, each in attribute.items()}
    await invoke(form_event("SendMessage", QUEUE | members | {"MessageBody": "b"}))


async def test_a_batchs_errors_do_not_grow_with_what_they_quote(create, invoke):
    await create("jobs")
    entries = [{"Id": str(number), "ReceiptHandle": "\0" * 70_000} for number in range(10)]
    body = await invoke(json_event("DeleteMessageBatch", QUEUE | {"Entries": entries}))
    assert len(json.loads(body)["Failed"]) == 10
    assert len(body) < 100_000


async def test_a_policy_that_is_not_text_is_refused_before_it_is_stored(create, invoke):
    await create("jobs")
    policy = '{"Id": "\ud800", "Statement": []}'
    await invoke(json_event("SetQueueAttributes", QUEUE | {"Attributes": {"Policy": policy}}), 400)


@pytest.mark.parametrize("suffix", ["", ".fifo"])
async def test_large_messages_are_dead_lettered_and_redriven_a_few_at_a_time(
    engine, store, create, send, clock, suffix
):
    """As text, a body may take four times its size, and the functions have 512 MB."""
    name, dead, count, most_bytes = f"jobs{suffix}", f"dead{suffix}", 20, 12 * 2**20
    await create(name, dead=dead)
    ids = []
    for number in range(count):
        ids += [each.message_id for each in await send(name, f"{number}".ljust(2**20, "."))]
        await engine.receive(name)
    clock.advance(60_000)
    peak_bytes, transact = 0, store.transact

    async def note_peak(writes, *, token):
        nonlocal peak_bytes
        await asyncio.sleep(0.01)  # whatever runs side by side has read its bodies by now
        peak_bytes, store.fetched_bytes = max(peak_bytes, store.fetched_bytes), 0
        await transact(writes, token=token)

    store.fetched_bytes, store.transact = 0, note_peak
    for _ in range(4):
        assert await engine.receive(name) == []
    assert (await engine.counts(dead)).visible == count
    task = await engine.moves.start(dead, Order(message_ids=ids, pattern='{"body": ["other"]}'))
    assert not (await engine.moves.advance(dead, task.id, for_ms=60_000)).is_under_way
    assert 2**20 <= peak_bytes <= most_bytes


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
@pytest.mark.parametrize(
    ("action", "writes"), [("SendMessage", 1), ("SendMessage", 2), ("ReceiveMessage", 1)]
)
async def test_a_request_that_is_cut_off_after_a_write_loses_nothing(
    engine, store, create, send, invoke, clock, monkeypatch, name, action, writes
):
    await create(name)
    await send(name, "first")
    deadline = asyncio.timeout(None)
    monkeypatch.setattr(gateway.asyncio, "timeout", lambda _: deadline)
    store.writes_until_stall, store.stalled = writes, lambda: deadline.reschedule(0)
    ids = {"MessageGroupId": "first", "MessageDeduplicationId": "2"} if "." in name else {}
    members = {"MessageBody": "2" * 20_000, **ids} if action == "SendMessage" else {}
    running = asyncio.all_tasks()
    assert "ran out of time" in await invoke(json_event(action, {"QueueUrl": name} | members), 503)
    # Lambda would freeze whatever is left.
    assert asyncio.all_tasks() == running
    clock.advance(30_000)
    # The first write of this send is its body, and the second its row.
    expected = ["first", "2" * 20_000][:writes]
    assert [each.body for each in await engine.receive(name, limit=10)] == expected
