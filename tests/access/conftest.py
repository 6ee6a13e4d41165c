import asyncio
from contextlib import closing

import pytest

from rowq.store.sqlite import SqliteStore
from tests.access.site import Iam, Site
from tests.handlers.conftest import logs, secret  # noqa: F401
from tests.rig.loopback import Session


@pytest.fixture(scope="session")
def _session(nowhere):
    return Session(nowhere)


@pytest.fixture
def session(_session):
    """Shared, as its models are slow to load. What answers for AWS ends with the test."""
    core = _session._session
    shared = core.get_component("event_emitter")
    core.register_component("event_emitter", shared.__copy__())
    yield _session
    core.register_component("event_emitter", shared)


@pytest.fixture
def store():
    store = SqliteStore(None)
    yield store
    asyncio.run(store.close())


@pytest.fixture
def iam(session):
    iam = Iam()
    session.events.register("before-call.iam", iam.answer)
    return iam


@pytest.fixture
def open_site(store, clock, session, iam, secret):  # noqa: F811
    with closing(asyncio.new_event_loop()) as loop:
        yield lambda **environment: Site(store, clock, loop, session, secret, environment)


@pytest.fixture
def site(open_site):
    site = open_site()
    for name in ("orders", "orders-dlq", "emails"):
        site.must("CreateQueue", QueueName=name)
    return site
