"""What the engine may rely on, whichever store it has."""

import asyncio

import pytest

from rowq.store import (
    ALWAYS,
    Absent,
    AllOf,
    AtLeast,
    AtMost,
    Check,
    ConditionFailed,
    Delete,
    Equals,
    Exists,
    Key,
    Put,
    Table,
    Update,
)

KEY = Key(Table.VISIBILITY, "jobs#0", "a")
OTHER = Key(Table.MESSAGES, "jobs#0", "a")
ITEM = {"name": "naïve \0 🐍", "count": 5, "data": bytes(range(256))}
BLOB = "15d/jobs/one"


@pytest.fixture
def store(open_store):
    return open_store()


async def read_all(store, *, after="", before="~", limit=100):
    sorts = []
    while after is not None:
        page = await store.range(KEY.table, KEY.partition, after=after, before=before, limit=limit)
        assert len(page.items) <= limit
        sorts += [sort for sort, _ in page.items]
        after = page.resume
    return sorts


async def test_values_keep_their_types(store):
    item = ITEM | {"empty": "", "none": b"", "digits": "12", "low": -(2**63), "high": 2**64 - 1}
    await store.write(Put(KEY, item))
    assert await store.get(KEY) == item
    page = await store.range(KEY.table, KEY.partition, after="", before="~", limit=5)
    assert page == ([(KEY.sort, item)], None)


async def test_tables_partitions_and_stores_are_apart(store, open_store):
    await store.write(Put(KEY, ITEM))
    assert await store.get(OTHER) is None
    assert await store.get(KEY._replace(partition="jobs#")) is None
    assert await open_store().get(KEY) is None


async def test_a_write_returns_what_it_found(store):
    assert await store.write(Put(KEY, ITEM)) is None
    assert await store.write(Put(KEY, {"count": 1})) == ITEM
    assert await store.write(Update(KEY, add={"count": 1})) == {"count": 1}
    assert await store.write(Delete(KEY)) == {"count": 2}
    assert await store.write(Delete(KEY)) is None
    assert await store.get(KEY) is None


async def test_an_item_without_attributes_still_exists(store):
    await store.write(Put(KEY, {}))
    assert await store.get(KEY) == {}
    assert await store.write(Put(KEY, ITEM)) == {}


async def test_an_update_assigns_adds_and_removes(store):
    await store.write(Put(KEY, ITEM))
    await store.write(
        Update(KEY, {"name": b"new", "a.b c": 1}, {"count": -7, "0": 2}, ["data", "absent"])
    )
    assert await store.get(KEY) == {"name": b"new", "a.b c": 1, "count": -2, "0": 2}


async def test_an_update_creates_a_missing_item_unless_its_condition_forbids(store):
    with pytest.raises(ConditionFailed) as failure:
        await store.write(Update(KEY, add={"count": 1}, when=Exists("count")))
    assert failure.value.item is None
    await store.write(Update(KEY, add={"count": 1}))
    assert await store.get(KEY) == {"count": 1}


async def test_a_write_goes_ahead_when_its_condition_holds(store):
    for condition in [
        ALWAYS,
        Exists("name"),
        Absent("other"),
        Equals("data", ITEM["data"]),
        AtMost("count", 5),
        AtLeast("count", 5),
        AllOf([ALWAYS, AllOf([Equals("count", 5), Exists("count")]), Equals("name", ITEM["name"])]),
    ]:
        await store.write(Put(KEY, ITEM))
        assert await store.write(Delete(KEY, condition)) == ITEM


async def test_a_failed_condition_changes_nothing_and_shows_the_item(store):
    await store.write(Put(KEY, ITEM))
    for condition in [
        Exists("other"),
        Absent("name"),
        Equals("count", "5"),
        Equals("other", 0),
        AtMost("count", 4),
        AtMost("other", 4),
        AtLeast("count", 6),
        AtLeast("other", 0),
        AllOf([Exists("name"), AllOf([Equals("count", 6)])]),
    ]:
        for write in [
            Put(KEY, {}, condition),
            Update(KEY, add={"count": 1}, when=condition),
            Delete(KEY, condition),
        ]:
            with pytest.raises(ConditionFailed) as failure:
                await store.write(write)
            assert failure.value.item == ITEM
    assert await store.get(KEY) == ITEM


async def test_a_range_is_ordered_and_excludes_exactly_its_bounds(store):
    sorts = [" ", "A", "a", "a ", "a  ", "a!", "a}", "a}}", "b", "}"]
    for sort in reversed(sorts):
        await store.write(Put(KEY._replace(sort=sort), {}))
    await store.write(Put(KEY._replace(partition="jobs#1"), {}))
    for after in ["", "a", "a ", "a}}", "~"]:
        for before in ["", " ", "a", "a ", "a!", "b", "~"]:
            expected = [sort for sort in sorts if after < sort < before]
            assert await read_all(store, after=after, before=before) == expected, (after, before)
    for limit in (1, 3, 10):
        assert await read_all(store, limit=limit) == sorts


async def test_a_transaction_applies_every_write(store):
    doomed, checked = KEY._replace(sort="b"), KEY._replace(sort="c")
    await store.write(Put(doomed, ITEM))
    await store.transact(
        [
            Put(KEY, ITEM, Absent("name")),
            Update(OTHER, add={"count": 2}),
            Delete(doomed),
            Check(checked, Absent("name")),
        ],
        token="one",
    )
    found = [await store.get(key) for key in (KEY, OTHER, doomed, checked)]
    assert found == [ITEM, {"count": 2}, None, None]


async def test_a_transaction_that_fails_applies_nothing_and_names_its_first_failure(store):
    await store.write(Put(OTHER, ITEM))
    writes = [
        Put(KEY, ITEM),
        Check(OTHER, Equals("count", 6)),
        Delete(KEY._replace(sort="b"), Exists("name")),
    ]
    with pytest.raises(ConditionFailed) as failure:
        await store.transact(writes, token="one")
    assert (failure.value.index, failure.value.item) == (1, ITEM)
    assert await store.get(KEY) is None


async def test_a_blob_is_read_by_range_until_it_is_deleted(store, clock):
    data = bytes(range(256)) * 4096
    await store.put_blob(BLOB, b"replaced", expires_s=clock.now_ms() // 1000)
    await store.put_blob(BLOB, data, expires_s=clock.now_ms() // 1000)
    for start, end in [(0, len(data)), (0, 1), (300, 70_000), (len(data) - 1, len(data) + 9)]:
        assert await store.get_blob(BLOB, start=start, end=end) == data[start:end]
    await store.delete_blob(BLOB)
    await store.delete_blob(BLOB)
    assert await store.get_blob(BLOB, start=0, end=1) is None


async def test_one_of_many_racing_writes_wins(open_racing_store):
    store = open_racing_store()
    outcomes = await asyncio.gather(
        *(store.write(Put(KEY, {"by": racer}, Absent("by"))) for racer in range(16)),
        return_exceptions=True,
    )
    winner = {"by": outcomes.index(None)}
    assert [outcome.item for outcome in outcomes if outcome] == [winner] * 15
    assert await store.get(KEY) == winner


def test_a_store_outlives_an_event_loop(store):
    for _ in range(3):
        asyncio.run(store.write(Update(KEY, add={"count": 1})))
    assert asyncio.run(store.get(KEY)) == {"count": 3}
