"""The library's tests use the plugin that users get."""

import asyncio
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import rowq
from rowq.client import direct
from rowq.protocol.addresses import Addresses
from tests.rig import asyncio_library


class Tap:
    """A transport that records each call, and lets a test come between it and the service."""

    def __init__(self, transport):
        self._transport = transport
        self._lock = threading.Lock()
        self.calls = []
        self.before = {}
        self.after = {}

    def call(self, action, members):
        with self._lock:
            self.calls.append((action, members))
        self.before.get(action, lambda _: None)(members)
        answer = self._transport.call(action, members)
        self.after.get(action, lambda _: None)(answer)
        return answer

    def made(self, action):
        with self._lock:
            return [members for made, members in self.calls if made == action]

    def fail(self, action, *attempts):
        """Lose these calls of the action, counted from 1."""

        def lose(_):
            if len(self.made(action)) in attempts:
                raise rowq.Unavailable("The network is down.")

        self.before[action] = lose


# The tests in these files run on the asyncio library too, and some of them on a direct client.
ALSO_AIO = {
    "connection",
    "cron",
    "history",
    "move_tasks",
    "peek",
    "tracing",
    "transactions",
    "worker",
}
ALSO_AIO_AND_DIRECT = {"failures", "fifo", "queues", "receiving", "sending", "topics"}


def pytest_generate_tests(metafunc):
    topic = metafunc.definition.path.stem.removeprefix("test_")
    if "subprocess" in metafunc.function.__code__.co_names:
        return  # Another process would run the synchronous library all the same.
    if topic in ALSO_AIO_AND_DIRECT and "transport" in metafunc.fixturenames:
        ways = [("sync", "http"), ("sync", "direct"), ("aio", "http")]
        metafunc.parametrize(("style", "transport"), ways, indirect=True)
    elif topic in ALSO_AIO and {"client", "gateway"} & set(metafunc.fixturenames):
        metafunc.parametrize("style", ["sync", "aio"], indirect=True)


@pytest.fixture(autouse=True)
def style(request):
    """With "aio", `rowq.connect`, `rowq.Client` and `rowq.Worker` lead to the asyncio library."""
    style = getattr(request, "param", "sync")
    with asyncio_library.in_place_of_rowq() if style == "aio" else nullcontext():
        yield style


@pytest.fixture
def transport(request, style, rowq_client, rowq_server, monkeypatch):
    if getattr(request, "param", "http") == "http":
        return (rowq.connect() if style == "aio" else rowq_client).transport

    def run(call):
        return asyncio.run_coroutine_threadsafe(call(), rowq_server._loop).result()

    # On the server's loop, where its engine runs and its clock is moved.
    monkeypatch.setattr(direct, "LoopThread", lambda _: SimpleNamespace(run=run))
    addresses = Addresses(rowq_server.endpoint, rowq_server.account, rowq_server.region)
    return direct.DirectTransport(rowq_server.engine, addresses)


@pytest.fixture
def tap(transport):
    return Tap(transport)


@pytest.fixture
def client(tap):
    return rowq.Client(tap)


@pytest.fixture
def queue(client):
    return client.create_queue("jobs")
