"""A direct client or a sidecar whose machine has the wrong time. The emulator's is right."""

import time
import uuid

import pytest

import rowq
from rowq.access import EVERYTHING, Caller
from rowq.engine import Engine
from rowq.protocol import Request, Service
from rowq.store import Key, Put, StoreError, Table
from rowq.store.dynamodb import DynamoStore
from tests.rig import direct, loopback

DAY_S = 86_400
KEY = Key(Table.MESSAGES, "clock#", "a")


class MachineClock:
    """Sets this process's clock. `elapse` lets time pass, on the monotonic clock too."""

    def __init__(self, monkeypatch):
        self.error_s = self._elapsed_s = 0
        wall, monotonic = time.time_ns, time.monotonic_ns
        monkeypatch.setattr(
            time, "time_ns", lambda: wall() + int((self.error_s + self._elapsed_s) * 1e9)
        )
        monkeypatch.setattr(time, "monotonic_ns", lambda: monotonic() + int(self._elapsed_s * 1e9))

    def elapse(self, duration_s):
        self._elapsed_s += duration_s


@pytest.fixture(scope="module")
def site(ministack):
    with direct.site(ministack) as site:
        yield site


@pytest.fixture
def machine(monkeypatch):
    return MachineClock(monkeypatch)


@pytest.fixture
def session(site):
    return loopback.Session(site.endpoint)


@pytest.fixture
def calls(session):
    made = []
    session.events.register("before-call.dynamodb", lambda model, **_: made.append(model.name))
    return made


@pytest.fixture
async def store(site, session, calls):
    store = DynamoStore(site.resources, session)
    yield store
    await store.close()


@pytest.fixture
def client(site, session, calls, monkeypatch):
    for name, value in (site.environment | {"ROWQ_ACCOUNT": 12 * "0"}).items():
        monkeypatch.setenv(name, value)
    with rowq.connect(direct=True, session=session) as client:
        yield client


@pytest.mark.parametrize("suffix", ["", ".fifo"])
@pytest.mark.parametrize(
    ("error_s", "said"), [(30 * DAY_S + 9, "30 days, 0:00:0. ahead of"), (-3609, "1:00:0. behind")]
)
def test_nothing_is_written_while_the_clock_is_wrong_and_all_works_once_it_is_right(
    site, client, calls, machine, suffix, error_s, said
):
    queue = client.queue(site.client.create_queue(uuid.uuid4().hex + suffix).name)
    ids = {"group_id": "a", "deduplication_id": "a"} if suffix else {}
    assert queue.receive() == []
    machine.error_s = error_s
    calls.clear()
    for call in (lambda: queue.send("early", **ids), queue.receive, queue.pause, queue.purge):
        with pytest.raises(rowq.Unavailable, match=f"clock .* {said} DynamoDB's"):
            call()
    assert set(calls) == {"GetItem"}

    machine.error_s = 0
    queue.send("later", **ids)
    assert [message.body for message in queue.receive(10)] == ["later"]


async def test_a_sidecar_tells_its_caller_about_the_clock(store, machine):
    class Anyone:
        async def authenticate(self, request):
            return Caller("anyone", EVERYTHING, secure=True)

    service = Service(Engine(store), Anyone(), account=12 * "0", region="us-east-1")
    machine.error_s = 60
    body = b"Action=CreateQueue&QueueName=jobs"
    response = await service.handle(Request("POST", "/", "", {"host": "localhost"}, body, "http"))
    assert (response.status, b"ahead of DynamoDB's" in response.body) == (503, True)


@pytest.mark.parametrize("in_transaction", [False, True])
async def test_a_jump_between_a_read_and_its_write_stops_the_write(
    store, calls, machine, in_transaction
):
    def write():
        put = Put(KEY, {"n": 1})
        return store.transact([put], token=uuid.uuid4().hex) if in_transaction else store.write(put)

    await store.get(KEY)
    machine.error_s = DAY_S
    with pytest.raises(StoreError, match="clock"):
        await write()
    assert set(calls) == {"GetItem"}
    machine.error_s = 0
    await write()


@pytest.mark.parametrize("error_s", [-1.9, 0, 1.9])
async def test_a_nearly_right_clock_is_accepted_and_costs_no_read(store, calls, machine, error_s):
    machine.error_s = error_s
    await store.get(KEY)
    await store.write(Put(KEY, {"n": 1}))
    assert calls == ["GetItem", "PutItem"]


@pytest.mark.parametrize("slow_part", ["request", "response"])
async def test_a_slow_call_is_not_taken_for_a_wrong_clock(site, session, machine, slow_part):
    # The emulator's time stands still meanwhile, so a slow request has to start a minute early.
    machine.error_s = -60 if slow_part == "request" else 0
    event = "before-call" if slow_part == "request" else "after-call"
    session.events.register(f"{event}.dynamodb", lambda **_: machine.elapse(60))
    store = DynamoStore(site.resources, session)
    assert await store.get(Key(Table.MESSAGES, "clock#", "absent")) is None
    await store.close()


async def test_a_signature_that_aws_rejects_for_its_time_is_blamed_on_the_clock(site, session):
    metadata = {"HTTPStatusCode": 400, "HTTPHeaders": {"date": "Sat, 01 Jan 2000 00:00:00 GMT"}}
    rejection = direct.refusal("InvalidSignatureException", ResponseMetadata=metadata)
    session.events.register("before-call.dynamodb", lambda **_: rejection)
    store = DynamoStore(site.resources, session)
    with pytest.raises(StoreError, match="ahead of DynamoDB's"):
        await store.get(KEY)
    await store.close()
