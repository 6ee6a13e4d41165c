import pytest
from fastapi.testclient import TestClient

import rowq.aio
from shop import api, storage


@pytest.fixture
def http(rowq_direct):
    storage.create_table()
    with TestClient(api.app) as client:
        yield client


@pytest.fixture
async def drain(rowq_direct):
    """Run a handler on a queue's available messages."""
    async with rowq.aio.connect(direct=True) as client:
        yield lambda handler, queue: rowq.aio.Worker(handler, client.queue(queue)).drain()
