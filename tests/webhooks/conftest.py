import pytest

from tests.rig.endpoint import listening


@pytest.fixture
def endpoint():
    with listening() as endpoint:
        yield endpoint


@pytest.fixture
def orders(rowq_client):
    return rowq_client.create_queue("orders")
