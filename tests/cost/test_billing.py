"""The meters, against bills worked out from AWS's rules."""

import asyncio
import uuid

import pytest

from benchmarks.cost import both_meters
from rowq.store import Absent, Check, ConditionFailed, Delete, Exists, Key, Put, Table, Update
from rowq_cli.cost.billing import Bill, item_bytes, value_bytes

A, B = (Key(Table.VISIBILITY, "q", sort) for sort in "ab")


def sized(size_bytes):
    return {"b": bytes(size_bytes - len("pq" + "sa" + "b"))}


def test_an_item_is_as_big_as_its_names_and_values():
    numbers = [0, 7, 99, 100, 101, 1_000_000, 1_798_878_899, -7]
    assert [value_bytes(number) for number in numbers] == [1, 2, 2, 2, 3, 2, 6, 3]
    assert item_bytes(A, {"név": "é", "data": b"123"}) == 4 + (4 + 2) + (4 + 3)


def test_a_bill_is_totalled_in_write_units():
    bill = Bill(write_units=1, read_units=5, s3_puts=1, s3_gets=1, s3_lists=1)
    assert bill.total == pytest.approx(1 + 1 + 8 + 0.64 + 8)


@pytest.fixture
async def meters(ministack):
    async with both_meters(ministack) as meters:
        yield meters


async def test_both_meters_charge_what_aws_does(meters):
    store, wire = meters

    async def refused(call):
        with pytest.raises(ConditionFailed):
            await call

    for call, units in [
        (store.get(A), {"read_units": 1}),
        (store.write(Put(A, sized(1024))), {"write_units": 1}),
        (store.write(Update(A, sized(4097))), {"write_units": 5}),
        (store.get(A), {"read_units": 2}),
        (store.scan_keys(A.table, after=None, limit=9), {"read_units": 1}),
        (store.scan_keys(Table.DEDUP, after=None, limit=9), {"read_units": 0.5}),
        (refused(store.write(Delete(A, Absent("b")))), {"write_units": 5}),
        (store.write(Put(A, sized(1025))), {"write_units": 5}),
        (
            store.transact([Check(A, Exists("b")), Put(B, {})], token=uuid.uuid4().hex),
            {"write_units": 6},
        ),
        (store.range(A.table, "q", after="", before="~", limit=9), {"read_units": 1}),
        (store.write(Delete(A)), {"write_units": 2}),
        (store.put_blob("15d/q/a", b"body", expires_s=0), {"s3_puts": 1}),
        (store.get_blob("15d/q/a", start=0, end=1), {"s3_gets": 1}),
        (store.list_blobs("15d/", after="", limit=9), {"s3_lists": 1}),
        (store.delete_blob("15d/q/a"), {}),
    ]:
        wire.bill, store.bill = Bill(), Bill()
        await call
        assert wire.bill == store.bill == Bill(requests=1, **units)


async def test_calls_side_by_side_are_one_round_trip(meters):
    store, _ = meters
    await asyncio.gather(store.get(A), store.get(B))
    await store.get(A)
    assert store.round_trips == 2
