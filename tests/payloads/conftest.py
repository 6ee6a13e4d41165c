import pytest


@pytest.fixture
def queue(rowq_client):
    return rowq_client.create_queue("jobs")


@pytest.fixture
def files(rowq_server):
    """Lists the payloads on the server's disk."""
    return lambda: [path for path in rowq_server._folder._root.glob("[0-9d]*/*") if path.is_file()]
