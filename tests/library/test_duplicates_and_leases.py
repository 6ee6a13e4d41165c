"""The members that rowq adds to SQS's actions: `Duplicate` and `LatestLeaseOnly`."""

import uuid

import pytest

import rowq
from tests.rig import direct


@pytest.fixture(scope="module")
def site(ministack):
    with direct.site(ministack) as site:
        yield site


@pytest.fixture(params=["http on sqlite", "direct on dynamodb"])
def service(request):
    """A client, and a function that moves its service's clock by so many seconds."""
    if request.param == "http on sqlite":
        server = request.getfixturevalue("rowq_server")
        return request.getfixturevalue("rowq_client"), server.advance
    site = request.getfixturevalue("site")
    return site.client, lambda seconds: site.clock.advance(seconds * 1000)


@pytest.fixture(params=["", ".fifo"], ids=["standard", "fifo"])
def name(request):
    return uuid.uuid4().hex + request.param


@pytest.fixture
def queue(service, name):
    return service[0].create_queue(name, DeduplicationWindowSeconds=300)


def ids(key):
    return {"group_id": key, "deduplication_id": key}


def test_a_send_says_whether_it_was_a_duplicate(queue):
    first, second = queue.send("a", **ids("a")), queue.send("again", **ids("a"))
    assert (first.duplicate, second.duplicate, second.id) == (False, True, first.id)

    results = []
    batch = [rowq.Outgoing(key, **ids(key)) for key in "abb"]
    queue.send_many(batch, on_sent=lambda _, sent: results.append(sent.duplicate))
    assert results == [True, False, True]
    assert queue.counts().available == 2


def test_a_payloads_send_says_whether_it_was_a_duplicate(queue):
    assert [queue.send_payload(b"big", **ids("a")).duplicate for _ in range(2)] == [False, True]


def test_a_transaction_says_which_sends_were_duplicates(site, name):
    queue = site.client.create_queue(name, DeduplicationWindowSeconds=300)
    queue.send("a", **ids("a"))
    with site.client.transaction() as transaction:
        for key in "abb":
            transaction.send(queue, key, **ids(key))
    assert [sent.duplicate for sent in transaction.sent] == [True, False, True]


def test_a_conditional_delete_spares_a_message_that_was_received_again(service, queue):
    _, advance = service
    queue.send("a", **ids("a"))
    [stale] = queue.receive(lease=5)
    advance(10)
    [current] = queue.receive(lease=60)
    queue.send("b", **ids("b"))
    [other] = queue.receive(lease=60)

    with pytest.raises(rowq.LeaseLost):
        stale.delete(latest_lease_only=True)
    with pytest.raises(rowq.BatchError) as raised:
        queue.delete_many([other, stale], latest_lease_only=True)
    [(position, _, error)] = raised.value.failures
    assert (position, type(error), queue.counts()) == (1, rowq.LeaseLost, (0, 1, 0))

    current.delete(latest_lease_only=True)
    current.delete(latest_lease_only=True)
    assert queue.counts() == (0, 0, 0)


def test_a_worker_that_lost_its_lease_lets_the_next_holder_commit(site, name, caplog):
    queue = site.client.create_queue(name, DeduplicationWindowSeconds=300)
    queue.send("a", **ids("a"))
    next_holders = []

    def outlast_the_lease(_):
        site.clock.advance(70_000)
        next_holders.extend(queue.receive())

    rowq.Worker(outlast_the_lease, queue, lease=60).drain()
    with site.client.transaction() as transaction:
        transaction.acknowledge(*next_holders)
        transaction.send(queue, "effect", **ids("effect"))
    assert [message.body for message in queue.receive(10)] == ["effect"]
    assert next_holders[0].id in caplog.text
