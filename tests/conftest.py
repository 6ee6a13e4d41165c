"""Fixtures for every test: a harmless AWS environment, a clock, and the two stores."""

import asyncio
import gc
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from rowq.engine.base.clock import ManualClock, SystemClock
from rowq.store.dynamodb import DynamoStore
from rowq.store.resources import Resources, create_resources
from rowq.store.sqlite import SqliteStore
from tests.rig import loopback
from tests.rig.ministack import running

STORES = ["sqlite", "dynamodb"]


def pytest_configure():
    # A worker holds millions of objects, and by default would scan them all every few tests.
    gc.set_threshold(50_000)
    # A shell's background job ignores SIGINT, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def nowhere():
    with loopback.harmless_environment() as endpoint:
        yield endpoint


@pytest.fixture
def clock():
    # Signatures and the emulators' TTL go by the real time.
    return ManualClock(SystemClock().now_ms() // 1000 * 1000)


@pytest.fixture(scope="session")
def ministack():
    with running() as emulator:
        yield emulator.endpoint


@pytest.fixture(scope="session")
def ministack_session(ministack):
    return loopback.Session(ministack)


@pytest.fixture(scope="session")
def _moto(nowhere):
    from tests.rig import moto  # slow to import, and many runs do without

    return moto.session(nowhere), moto.forget_everything


@pytest.fixture
def moto_session(_moto):
    """A boto3 session on an empty DynamoDB and S3."""
    session, forget_everything = _moto
    yield session
    forget_everything()


@pytest.fixture(params=STORES)
def open_store(request, tmp_path_factory):
    """A function that returns a fresh, empty store. It is closed after the test."""
    with _opener(request, tmp_path_factory, "moto_session") as opener:
        yield opener


@pytest.fixture(params=STORES)
def open_racing_store(request, tmp_path_factory):
    """As `open_store`, on an emulator that takes calls side by side."""
    with _opener(request, tmp_path_factory, "ministack_session") as opener:
        yield opener


@contextmanager
def _opener(request, tmp_path_factory, session_fixture):
    session = request.getfixturevalue(session_fixture) if request.param == "dynamodb" else None
    stores = []

    def open_one():
        if session:
            resources = Resources.named(f"test-{uuid.uuid4().hex}")
            create_resources(resources, session)
            stores.append(DynamoStore(resources, session))
        else:
            stores.append(SqliteStore(tmp_path_factory.mktemp("store")))
        return stores[-1]

    yield open_one
    # On another thread, so as to leave this one's event loop as it is.
    with ThreadPoolExecutor(1) as thread:
        for store in stores:
            thread.submit(asyncio.run, store.close()).result()
