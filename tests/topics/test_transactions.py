"""Publishing together with the user's own writes."""

import re

import pytest

import rowq
from rowq.engine import Engine, InvalidParameterValue, Outgoing, Publication
from rowq.store import Key, Put, Table
from rowq.store.sqlite import SqliteStore
from tests.rig import direct, docs

SECTION = "guides/topics.md#in-a-transaction"


@pytest.fixture(scope="module")
def site(ministack):
    with direct.site(ministack) as site:
        yield site


def bodies(queue):
    return [each.body for each in queue.peek()]


def test_the_copies_commit_with_the_users_write_or_not_at_all(site):
    client, table = site.client, site.own_table(f"{site.resources.bucket}-orders")
    topic, queues = client.create_topic("orders"), [client.create_queue(name) for name in "ab"]
    for queue in queues:
        topic.subscribe(queue, filter={"status": ["paid"]})
    [example] = docs.snippets(SECTION)
    docs.run(example.replace('put_item("orders"', f'put_item("{table.name}"'), client=client)

    transaction = client.transaction()
    transaction.publish(topic, "again", attributes={"status": "paid"})
    transaction.put_item(table, Item={"id": "3"}, ConditionExpression="attribute_not_exists(id)")
    with pytest.raises(rowq.ConditionFailed):
        transaction.commit()
    assert [bodies(queue) for queue in queues] == [["order 3"]] * 2


def test_topics_and_a_send_share_a_fifo_group_in_one_transaction(site):
    client, queue = site.client, site.client.create_queue("shared.fifo")
    for name in "ab":
        client.create_topic(f"{name}.fifo").subscribe(queue)
    ids = {"group_id": "g", "deduplication_id": "same"}
    for is_repeat in (False, True):
        with client.transaction() as transaction:
            transaction.send(queue, "sent", **ids)
            for name in "aba":
                transaction.publish(f"{name}.fifo", name, **ids)
        assert [each.duplicate for each in transaction.sent] == [is_repeat] * 3 + [True]
    assert bodies(queue) == ["sent", "a", "b"]


@pytest.mark.parametrize(("row", "suffix"), [("Standard", ""), ("FIFO", ".fifo")])
async def test_as_many_subscriptions_fit_as_the_guide_says(row, suffix):
    fitting = int(re.search(rf"\| {row}, .* \| (\d+) \|", docs.text(SECTION))[1])
    engine, topic = Engine(store := SqliteStore(None)), "events" + suffix
    await engine.topics.create(topic, {"FifoTopic": str(bool(suffix))}, {}, arn="arn")

    async def publish_to(numbers):
        for name in (f"q{number}{suffix}" for number in numbers):
            await engine.create_queue(name, {"FifoQueue": "true"} if suffix else {}, {})
            await engine.topics.subscribe(topic, name, {})
        ids = dict.fromkeys(("group_id", "deduplication_id"), str(numbers[0])) if suffix else {}
        await engine.transact(
            sends={},
            deletes={},
            publishes={topic: [Publication(Outgoing("hello", **ids))]},
            writes=[Put(Key(Table.MESSAGES, "own", "item"), {"n": 1})],
            sender_id="test",
        )

    await publish_to(range(fitting))
    with pytest.raises(InvalidParameterValue, match="at most 100 writes"):
        await publish_to([fitting])
    await store.close()
