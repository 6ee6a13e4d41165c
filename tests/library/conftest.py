"""The library's tests use the plugin that users get."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

import rowq
from rowq.client import direct
from rowq.protocol.addresses import Addresses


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


# These run over both transports.
ALSO_DIRECT = {
    "test_browsing",
    "test_failures",
    "test_fifo",
    "test_queues",
    "test_receiving",
    "test_sending",
}


def pytest_generate_tests(metafunc):
    if "transport" in metafunc.fixturenames and metafunc.definition.path.stem in ALSO_DIRECT:
        metafunc.parametrize("transport", ["http", "direct"], indirect=True)


@pytest.fixture
def transport(request, rowq_client, rowq_server, monkeypatch):
    if getattr(request, "param", "http") == "http":
        return rowq_client.transport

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
