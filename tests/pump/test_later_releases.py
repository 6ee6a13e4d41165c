"""The pump's records, as a later release may have written them and as 0.1.0 reads them."""

import json

from rowq.store import Key, Put, Table
from tests.pump.lambdas import Platform
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms, true_ms

CONSUMER = Key(Table.QUEUES, "#consumers", "jobs jobs")
SHARES = Key(Table.QUEUES, "#pumps#jobs", "jobs")


@simulated
async def test_a_consumer_with_unknown_fields_is_fed_and_keeps_them():
    platform = Platform()
    function, store = await platform.consumer(), platform.engine.store
    item = await store.get(CONSUMER)
    record = json.loads(item["record"]) | {"label": "mail"}
    record["settings"]["colour"] = "red"
    await store.write(Put(CONSUMER, item | {"record": json.dumps(record), "since": 7}))
    await platform.send("job")
    await pass_ms(3_000)
    assert function.bodies == ["job"]

    await platform.configure(batch_size=5)
    item = await store.get(CONSUMER)
    record["settings"]["batch_size"] = 5
    assert (json.loads(item["record"]), item["since"]) == (record, 7)


@simulated
async def test_a_consumer_in_a_newer_format_is_reported_and_stops_no_other(caplog):
    platform = Platform()
    newer, other = await platform.consumer(), await platform.consumer("other")
    store = platform.engine.store
    await store.write(Put(CONSUMER, await store.get(CONSUMER) | {"format": 2}))
    for queue in ("jobs", "other"):
        await platform.send("job", queue=queue, delay_s=300)  # Only a tick starts a pump for it.
    await pass_ms(305_000)
    assert (newer.bodies, other.bodies) == ([], ["job"])
    assert "Upgrade rowq" in caplog.text


@simulated
async def test_shares_keep_unknown_values_and_gain_none():
    platform = Platform()
    function, store = await platform.consumer(takes_ms=5_000), platform.engine.store
    later = [1, 0, int(true_ms()) + 600_000, False, "later", {"rate": 5}]
    await store.write(Put(SHARES, {"shares": json.dumps({"theirs": later}), "tokens": 3}))
    await platform.send("job")
    await pass_ms(3_000)

    item = await store.get(SHARES)
    shares = json.loads(item["shares"])
    assert (function.bodies, shares.pop("theirs"), item["tokens"]) == (["job"], later, 3)
    # Release 0.1.0 fails on a lease of more than five values.
    assert [len(lease) for lease in shares.values()] == [5]
