"""The fixtures. Every run of pytest loads this module, so they import rowq only when used."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from rowq import Client
    from rowq.store import Store
    from rowq_pytest.server import Server

_SERVER = pytest.StashKey["Server"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("rowq_queues", "TOML files of queues for each test's rowq server", type="paths")


@pytest.fixture(scope="session")
def _rowq_listener() -> Iterator["Server"]:
    from rowq_pytest.server import Server

    with Server().running() as server:
        yield server


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Fail a test that has passed, if a worker caught a failed assertion of its handler."""
    __tracebackhide__ = True
    if server := item.stash.get(_SERVER, None):
        server.raise_failed_assertion()


@pytest.fixture
def _rowq_store(
    _rowq_listener: "Server", request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator["Store"]:
    from rowq.store.sqlite import SqliteStore

    if "rowq_direct" not in request.fixturenames:
        yield SqliteStore(None)
        return
    if find_spec("moto") is None:
        pytest.fail("rowq_direct needs moto. Install rowq with the extra `testing`.", pytrace=False)
    from rowq_pytest.moto_aws import emulated_store

    with emulated_store(_rowq_listener.endpoint, monkeypatch) as store:
        yield store


@pytest.fixture
def rowq_server(
    _rowq_listener: "Server",
    _rowq_store: "Store",
    request: pytest.FixtureRequest,
    monkeypatch: pytest.MonkeyPatch,
) -> Iterator["Server"]:
    """An empty rowq server on loopback, which `rowq.connect()` reaches during the test.

    It has an `endpoint` for any SQS client, and `advance(time)` moves its clock. A handler's
    failed assertion fails the test.
    """
    from rowq.client.outcomes import failure_observers
    from rowq_pytest.clock import WaitingClock

    monkeypatch.setenv("ROWQ_ENDPOINT_URL", _rowq_listener.endpoint)
    for name in ("ROWQ_STACK", "ROWQ_KEY"):
        monkeypatch.delenv(name, raising=False)
    with _rowq_listener.serving(_rowq_store, WaitingClock()) as server:
        for path in request.config.getini("rowq_queues"):
            server.load(path)
        request.node.stash[_SERVER] = server
        failure_observers.append(server.note_handler_error)
        yield server
        failure_observers.remove(server.note_handler_error)
        # The test may have failed first, or another fixture's worker may have outlived it.
        server.raise_failed_assertion()


@pytest.fixture
def rowq_direct(
    rowq_server: "Server", _rowq_store: "Store", monkeypatch: pytest.MonkeyPatch
) -> Iterator["Client"]:
    """A direct client of `rowq_server`, whose queues are then in moto's DynamoDB and S3.

    During the test, `connect(direct=True)` and boto3's DynamoDB and S3 clients reach them too.
    """
    if not _rowq_store.traits.shared:
        pytest.fail("Request rowq_direct as an argument, not by getfixturevalue.", pytrace=False)
    import rowq
    from rowq_pytest.direct import redirect

    redirect(rowq_server, monkeypatch)
    with rowq.connect(direct=True) as client:
        yield client


@pytest.fixture(scope="session")
def _rowq_connection(_rowq_listener: "Server") -> Iterator["Client"]:
    import rowq

    with rowq.connect(_rowq_listener.endpoint, key="local:local") as client:
        yield client


@pytest.fixture
def rowq_client(rowq_server: "Server", _rowq_connection: "Client") -> "Client":
    """A client of `rowq_server`."""
    return _rowq_connection
