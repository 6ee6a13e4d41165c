"""What is particular to `rowq.aio`. Most of the library's other tests run on it too."""

import asyncio
import gc
import inspect
import signal
import threading
from contextlib import suppress
from pkgutil import resolve_name

import boto3
import pytest
from botocore.credentials import DeferredRefreshableCredentials

import rowq
import rowq.aio
from rowq.client.aio.transports import Direct
from rowq.client.direct import DirectTransport
from rowq.engine import Engine
from rowq.store.sqlite import SqliteStore
from tests.behaviour.harness import PATIENCE_S
from tools import generate_sync


@pytest.fixture
async def client(rowq_server):
    async with rowq.aio.connect() as client:
        yield client


@pytest.fixture
async def queue(client):
    return await client.create_queue("jobs", dead_letter_queue="dead", max_receives=1)


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def needs_a_free_loop():
    """Return a function that blocks until this loop has run once more, and fails if it cannot."""
    loop = asyncio.get_running_loop()

    def block():
        loop.call_soon_threadsafe((ran := threading.Event()).set)
        assert ran.wait(PATIENCE_S), "The event loop was blocked."
        block.calls += 1

    block.calls = 0
    return block


def test_the_synchronous_library_is_current():
    generated = dict(generate_sync.generated())
    files = set(generate_sync.TARGET.glob("*.py"))
    found = {each: each.read_text() for each in files if each.name not in generate_sync.HANDWRITTEN}
    assert found == generated, "Edit rowq/client/aio, and run `make generate`."


def test_both_styles_have_every_name_that_makes_requests():
    own = {name for name in rowq.__all__ if ".sync." in getattr(rowq, name).__module__}
    assert own == set(rowq.aio.__all__) - {"Stream"}
    assert inspect.iscoroutinefunction(rowq.aio.Queue.send)


async def test_each_worker_says_what_to_use_for_the_other_style(queue, rowq_client):
    with pytest.raises(rowq.InvalidRequest, match=r"use rowq\.aio\.Worker"):
        rowq.Worker(asyncio.sleep, rowq_client.queue("jobs"))
    with pytest.raises(rowq.InvalidRequest, match=r"those of rowq\.aio\.connect"):
        rowq.aio.Worker(asyncio.sleep, rowq_client.queue("jobs"))
    with pytest.raises(rowq.InvalidRequest, match=r"those of rowq\.connect"):
        rowq.Worker(print, queue)
    with pytest.raises(rowq.InvalidRequest, match=r"use rowq\.Worker"):
        rowq.aio.Worker(needs_a_free_loop, queue)
    await queue.send("job")
    [(_, error)] = (await rowq.aio.Worker(lambda _: None, queue).drain()).failed
    assert "use rowq.Worker" in str(error)


async def test_a_client_opens_on_first_use_and_again_in_a_new_block(rowq_server):
    client = rowq.aio.connect()
    await asyncio.gather(*(client.create_queue(name) for name in "ab"))
    with pytest.raises(rowq.ConfigurationError, match="another event loop"):
        await asyncio.to_thread(asyncio.run, client.queue("a").send("job"))
    await client.close()
    with pytest.raises(rowq.ConfigurationError, match="closed"):
        await client.queue("a").send("job")
    async with client:
        assert [queue.name async for queue in client.queues()] == ["a", "b"]


async def test_a_failure_to_open_is_explained_and_tried_again(nowhere, monkeypatch, tmp_path):
    client = rowq.aio.connect(nowhere.replace("http:", "https:"))
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "absent.pem"))
    with pytest.raises(rowq.ConfigurationError, match=r"absent\.pem"):
        await client.queue("jobs").send("job")
    monkeypatch.delenv("AWS_CA_BUNDLE")
    async with client:
        assert repr(client).startswith("Client(https://")


async def test_an_async_iterable_is_sent_and_its_rest_can_be_sent_again(queue):
    async def bodies():
        for number in range(25):
            yield str(number) if number != 3 else ""

    with pytest.raises(rowq.BatchError) as raised:
        await queue.send_many(bodies())
    assert (raised.value.succeeded, await queue.send_many(raised.value.rest)) == (9, 15)


async def test_connecting_and_refreshing_credentials_leave_the_loop_free(rowq_server):
    block, session = needs_a_free_loop(), boto3.Session(region_name="us-east-1")

    def refresh():
        block()
        return {
            "access_key": "a",
            "secret_key": "s",
            "token": "t",
            "expiry_time": "2999-01-01T00:00Z",
        }

    def find_credentials():
        block()
        return DeferredRefreshableCredentials(refresh, "test")

    session._session.get_credentials = find_credentials
    async with rowq.aio.connect(role=True, session=session) as client:
        calls_to_connect = block.calls
        # The local server has no gateway, for which a role signs.
        with suppress(rowq.AccessDenied):
            await client.create_queue("jobs")
    assert 0 < calls_to_connect < block.calls


async def test_a_large_payload_leaves_the_loop_free(queue, tmp_path, monkeypatch):
    block, path = needs_a_free_loop(), tmp_path / "payload"
    path.write_text(f'"{"x" * 2_500_000}"')
    for name in ("_rereadable", "_transfer", "_VerifyingReader.readinto"):
        real = resolve_name(f"rowq.client.payloads:{name}")
        monkeypatch.setattr(
            f"rowq.client.payloads.{name}", lambda *given, real=real: block() or real(*given)
        )
    await queue.send_payload(path)
    [message] = await queue.receive()
    async with await message.open() as payload:
        assert b"".join([chunk async for chunk in payload]) == path.read_bytes()
    assert len(await message.json()) == 2_500_000
    assert block.calls >= 10


async def test_a_direct_client_leaves_the_loop_free_and_a_cancelled_commit_deletes_nothing(clock):
    block, store = needs_a_free_loop(), SqliteStore(None)
    engine = Engine(store, clock=clock)

    async def hang(**_):
        block()
        await asyncio.Event().wait()

    async def work(message):
        async with client.transaction() as transaction:
            transaction.acknowledge(message)

    engine.transact = hang
    async with rowq.aio.Client(Direct(DirectTransport(engine, on_close=store.close))) as client:
        queue = await client.create_queue("jobs")
        await queue.send("job")
        running = asyncio.create_task(rowq.aio.Worker(work, queue).drain())
        await until(lambda: block.calls)
        await cancel(running)
        assert await queue.counts() == (0, 1, 0)


async def test_a_transaction_publishes_and_acknowledges_together_or_not_at_all(clock):
    store = SqliteStore(None)
    transport = Direct(DirectTransport(Engine(store, clock=clock), on_close=store.close))

    async def announce(message):
        async with client.transaction() as transaction:
            transaction.publish(topic, {"order": message.body})
            transaction.acknowledge(message)
            if message.body == "bad":
                raise ValueError

    async with rowq.aio.Client(transport) as client:
        jobs, mail = [await client.create_queue(name) for name in ("jobs", "mail")]
        await (topic := await client.create_topic("orders")).subscribe(mail)
        await jobs.send_many(["good", "bad"])
        await rowq.aio.Worker(announce, jobs).drain()
        assert [await each.json() for each in await mail.receive(10)] == [{"order": "good"}]
        assert [each.body async for each in jobs.peek()] == ["bad"]


async def test_a_cancelled_worker_deletes_what_is_done_and_returns_the_rest_unspent(queue):
    started = []

    async def work(message):
        started.append(message)
        if message.body == "slow":
            await asyncio.Event().wait()

    await queue.send_many(["quick", "slow", "slow"])
    running = asyncio.create_task(rowq.aio.Worker(work, queue).drain())
    await until(lambda: len(started) == 3)
    await cancel(running)
    assert await queue.counts() == (2, 0, 0)
    assert [(each.body, each.receive_count) for each in await queue.receive(10)] == [
        ("slow", 1)
    ] * 2


async def test_what_a_cancelled_workers_last_poll_brings_is_returned_unspent(queue, rowq_server):
    started = []
    running = asyncio.create_task(rowq.aio.Worker(started.append, queue).run())
    await until(lambda: rowq_server.clock.waiting)
    running.cancel()
    await queue.send("job")
    await asyncio.wait([running])
    [message] = await queue.receive()
    assert (running.cancelled(), started, message.receive_count) == (True, [], 1)


@pytest.mark.parametrize("every_task", [False, True], ids=["its task", "as asyncio.run ends"])
async def test_no_message_is_lost_wherever_a_worker_is_cancelled(client, rowq_server, every_task):
    queue, done = await client.create_queue("jobs"), set()

    async def work(message):
        for _ in range(int(message.body) % 4 * 5):
            await asyncio.sleep(0)
        done.add(message.body)

    sent = set(map(str, range(150)))
    await queue.send_many(sent)
    for steps in range(0, 400, 13):
        before = asyncio.all_tasks()
        running = asyncio.create_task(rowq.aio.Worker(work, queue, concurrency=4).drain())
        for _ in range(steps):
            await asyncio.sleep(0)
        tasks = asyncio.all_tasks() - before if every_task else {running}
        for task in tasks:
            task.cancel()
        await asyncio.wait([running, *tasks])
    await asyncio.to_thread(rowq_server.advance, 60)
    assert done
    assert done | {message.body async for message in queue.peek()} == sent


async def test_a_cancellation_from_within_the_function_is_a_failure(queue):
    async def work(_):
        (future := asyncio.Future()).cancel()
        await future

    await queue.send("job")
    [(_, error)] = (await rowq.aio.Worker(work, queue).drain()).failed
    assert isinstance(error, asyncio.CancelledError)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    ("method", "mistake"),
    [
        ("json", lambda message: message.json()["id"]),
        ("json", lambda message: str(message.json())),
        ("open", lambda message: message.open()),
        ("release", lambda message: message.release(delay=5)),
        ("defer", lambda message: message.defer(5)),
        ("reject", lambda message: message.reject("unreadable")),
    ],
)
async def test_a_forgotten_await_is_named_and_loses_no_message(client, queue, method, mistake):
    async def handle(message):
        mistake(message)

    await queue.send({"id": 1})
    await rowq.aio.Worker(handle, queue, retry_delay=0).drain()
    [letter] = [each async for each in client.queue("dead").peek()]
    assert f"message.{method}() was not awaited" in letter.failures[-1].error
    assert "rowq/client" not in letter.failures[-1].error
    gc.collect()


async def test_a_call_that_is_given_to_a_task_is_not_a_forgotten_await(queue):
    tasks = []

    async def handle(message):
        tasks.append(asyncio.create_task(message.json()))

    sent = await queue.send({"id": 1})
    assert (await rowq.aio.Worker(handle, queue).drain()).handled == [sent.id]
    assert await tasks[0] == {"id": 1}


async def test_a_cancelled_poll_leases_nothing(queue, rowq_server):
    polling = asyncio.create_task(queue.receive(wait=20))
    await until(lambda: rowq_server.clock.waiting)
    await cancel(polling)
    await until(lambda: not rowq_server.clock.waiting)
    await queue.send("job")
    assert await queue.counts() == (1, 0, 0)


async def test_leaving_a_loop_just_before_closing_releases_the_unread(rowq_client, caplog):
    (jobs := rowq_client.create_queue("jobs")).send_many(list("abcde"))
    async with rowq.aio.connect() as client:
        async for message in client.queue("jobs").messages(batch=10):
            await message.delete()
            break
    assert (jobs.counts(), caplog.text) == ((4, 0, 0), "")


async def test_one_signal_stops_every_worker_unless_the_program_handles_it(queue, rowq_server):
    async def signal_workers():
        workers = [rowq.aio.Worker(asyncio.sleep, queue) for _ in range(2)]
        tasks = [asyncio.create_task(worker.run()) for worker in workers]
        await until(lambda: rowq_server.clock.waiting == 2)
        assert callable(signal.getsignal(signal.SIGTERM))
        signal.raise_signal(signal.SIGTERM)
        for worker in workers if seen else ():
            worker.stop()
        await asyncio.to_thread(rowq_server.advance, 2)
        await asyncio.gather(*tasks)

    seen = []
    before = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        await signal_workers()
        assert signal.signal(signal.SIGTERM, lambda *_: seen.append(1)) == signal.SIG_DFL
        await signal_workers()
        assert seen == [1]
    finally:
        signal.signal(signal.SIGTERM, before)
