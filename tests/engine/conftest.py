import pytest

from rowq.store.sqlite import SqliteStore


@pytest.fixture
async def store(open_store):
    store = open_store()
    yield store
    await store.close()


@pytest.fixture
async def memory():
    store = SqliteStore(None)
    yield store
    await store.close()
