"""The fixtures. Every run of pytest loads this module, so they import rowq only when used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from rowq import Client
    from rowq_pytest.server import Server


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("rowq_queues", "TOML files of queues for each test's rowq server", type="paths")


@pytest.fixture(scope="session")
def _rowq_listener() -> Iterator["Server"]:
    from rowq_pytest.server import Server

    with Server().running() as server:
        yield server


@pytest.fixture
def rowq_server(
    _rowq_listener: "Server", request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator["Server"]:
    """An empty rowq server on loopback, which `rowq.connect()` reaches during the test.

    It has an `endpoint` for any SQS client, and `advance(time)` moves its clock.
    """
    from rowq.store.sqlite import SqliteStore
    from rowq_pytest.clock import WaitingClock

    monkeypatch.setenv("ROWQ_ENDPOINT_URL", _rowq_listener.endpoint)
    for name in ("ROWQ_STACK", "ROWQ_KEY"):
        monkeypatch.delenv(name, raising=False)
    with _rowq_listener.serving(SqliteStore(None), WaitingClock()) as server:
        for path in request.config.getini("rowq_queues"):
            server.load(path)
        yield server


@pytest.fixture(scope="session")
def _rowq_connection(_rowq_listener: "Server") -> Iterator["Client"]:
    import rowq

    with rowq.connect(_rowq_listener.endpoint, key="local:local") as client:
        yield client


@pytest.fixture
def rowq_client(rowq_server: "Server", _rowq_connection: "Client") -> "Client":
    """A client of `rowq_server`."""
    return _rowq_connection
