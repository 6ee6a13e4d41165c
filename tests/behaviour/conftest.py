"""A test that asks for `sqs` or `queue` runs on each store, and in each protocol."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.behaviour.clients import (
    Fifo,
    Queue,
    connect,
    connect_to_extensions,
    redrive_policy,
    write_query_model,
)
from tests.behaviour.harness import Server


def pytest_collection_modifyitems(items):
    """The protocol and the store never meet, so the slowest of the four pairs adds nothing."""

    def redundant(item):
        if not hasattr(item, "callspec"):
            return False
        params = item.callspec.params
        # The extensions' actions have only the JSON protocol.
        json_only = params.get("open_store") == "dynamodb" or "extensions" in item.fixturenames
        return params.get("protocol") == "query" and json_only

    items[:] = [item for item in items if not redundant(item)]


@pytest.fixture(scope="session")
def listener():
    with Server().running() as server:
        yield server


@pytest.fixture(scope="session")
def clients(listener, tmp_path_factory):
    models = write_query_model(tmp_path_factory.mktemp("models"))
    return {"json": connect(listener.endpoint), "query": connect(listener.endpoint, models=models)}


@pytest.fixture(scope="session")
def extensions(listener):
    """`boto3.client("rowq")`."""
    return connect_to_extensions(listener.endpoint)


@pytest.fixture
def store(open_store):
    """Override this to serve from another store."""
    return open_store()


@pytest.fixture
def server(listener, store, clock):
    with listener.serving(store, clock):
        yield listener


@pytest.fixture(params=["json", "query"])
def protocol(request):
    return request.param


@pytest.fixture
def sqs(server, clients, protocol):
    return clients[protocol]


@pytest.fixture
def create_queue(sqs):
    def create(name="jobs", **attributes):
        return Queue(sqs, sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"])

    return create


@pytest.fixture
def queue(create_queue):
    return create_queue()


@pytest.fixture
def create_fifo(create_queue):
    def create(name="jobs", **attributes):
        usual = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
        queue = create_queue(f"{name}.fifo", **usual | attributes)
        return Fifo(queue.sqs, queue.url)

    return create


@pytest.fixture
def fifo(create_fifo):
    return create_fifo()


@pytest.fixture(params=["standard", "fifo"])
def create_either(request, create_queue, create_fifo):
    return create_fifo if request.param == "fifo" else create_queue


@pytest.fixture
def dead(create_either):
    return create_either("dead")


@pytest.fixture
def source(create_either, dead):
    return create_either(RedrivePolicy=redrive_policy(dead))


@pytest.fixture
def in_background():
    """Start a call that will block, and give its future."""
    pool = ThreadPoolExecutor(32)
    yield pool.submit
    pool.shutdown(wait=False)
