"""Transactions, on an emulator whose conditional writes are atomic."""

import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from decimal import Decimal

import pytest
from boto3.dynamodb.conditions import Attr
from botocore.exceptions import ReadTimeoutError

import rowq
from tests.rig import direct, docs, loopback

PRIVATE = "a user's private text"
ADD = {"UpdateExpression": "ADD n :one", "ExpressionAttributeValues": {":one": 1}}


@pytest.fixture(scope="module")
def site(ministack):
    with direct.site(ministack) as site:
        yield site


@pytest.fixture
def client(site, style):
    return rowq.Client(site.client.transport)


@pytest.fixture
def table(site):
    return site.own_table(f"own-{uuid.uuid4().hex}")


@pytest.fixture
def queue(client):
    return client.create_queue(uuid.uuid4().hex)


@pytest.fixture(params=["", ".fifo"], ids=["standard", "fifo"])
def either(client, request):
    by_content = {"ContentBasedDeduplication": True} if request.param else {}
    return client.create_queue(uuid.uuid4().hex + request.param, **by_content)


def group(queue, name="g"):
    return {"group_id": name} if queue.is_fifo else {}


def items(table):
    return table.scan(ConsistentRead=True)["Items"]


def bodies(queue):
    return [message.body for message in queue.receive(10)]


def received(queue, body="job"):
    queue.send(body, **group(queue))
    [message] = queue.receive()
    return message


def work(client, table, message, **condition):
    with client.transaction() as transaction:
        transaction.acknowledge(message)
        transaction.update_item(table, Key={"id": "done"}, **ADD, **condition)
        transaction.send(message.queue, "next", **group(message.queue))


def test_writes_of_plain_values_commit_with_sends_to_several_queues(client, table, either, queue):
    item = {"id": "a", "price": Decimal("1.5"), "tags": {"x"}, "more": [{"on": True}, None, b"\0"]}
    table.put_item(Item={"id": "old"})
    with client.transaction() as transaction:
        transaction.put_item(table, Item=item, ConditionExpression=Attr("id").not_exists())
        transaction.delete_item(table.name, Key={"id": "old"})
        transaction.condition_check(
            table, Key={"id": "none"}, ConditionExpression="attribute_not_exists(id)"
        )
        transaction.send(either, "one", **group(either))
        transaction.send(queue.name, "other", attributes={"raw": b"\xff"})
        transaction.send(either, "two" * 10_000, **group(either))
        assert (items(table), bodies(queue)) == ([{"id": "old"}], [])
    (one, two), [other] = either.receive(10), queue.receive()
    assert transaction.sent == [rowq.Sent(m.id, m.sequence_number) for m in (one, other, two)]
    assert (items(table), two.body, other.attributes) == ([item], "two" * 10_000, {"raw": b"\xff"})


def test_an_acknowledgement_commits_with_its_effects_and_only_once(client, table, either):
    message = received(either)
    work(client, table, message)
    with pytest.raises(rowq.LeaseLost, match="Nothing was committed"):
        work(client, table, message)
    assert (items(table), either.counts()) == ([{"id": "done", "n": 1}], (1, 0, 0))
    assert bodies(either) == ["next"]


def test_a_failed_condition_names_its_write_and_leaves_the_lease(client, table, either):
    message = received(either)
    table.put_item(Item={"id": "taken", "price": Decimal("0.5"), "notes": [PRIVATE]})
    transaction = client.transaction()
    transaction.acknowledge(message)
    transaction.send(either, "next", **group(either))
    transaction.put_item(table, Item={"id": "free"})
    claim = transaction.put_item(
        table, Item={"id": "taken"}, ConditionExpression=Attr("id").not_exists()
    )
    with pytest.raises(rowq.ConditionFailed) as raised:
        transaction.commit()
    assert (raised.value.position, claim, raised.value.uncertain) == (1, 1, False)
    assert (len(items(table)), either.counts(), message.finished) == (1, (0, 1, 0), False)


def test_a_lost_lease_is_told_before_a_failed_condition(site, client, table, either):
    stale = received(either)
    site.clock.advance(40_000)
    [current] = either.receive()
    with pytest.raises(rowq.LeaseLost):
        work(client, table, stale, ConditionExpression=Attr("n").eq(7))
    work(client, table, current)
    assert items(table) == [{"id": "done", "n": 1}]


def test_a_block_that_raises_commits_nothing_and_cannot_go_on(client, queue):
    transaction = client.transaction()
    transaction.send(queue, "job")
    with pytest.raises(KeyError), transaction:
        raise KeyError
    with pytest.raises(rowq.InvalidRequest, match="is over"):
        transaction.commit()
    assert bodies(queue) == []


def test_a_push_consumers_record_is_acknowledged(client, table, queue):
    arn = queue.attributes("QueueArn")["QueueArn"]
    record = {"eventSourceARN": arn, "receiptHandle": received(queue).receipt_handle}
    with client.transaction() as transaction:
        transaction.acknowledge(record)
    assert queue.counts() == (0, 0, 0)


@pytest.mark.parametrize("then", ["answered", "lost", "denied"])
def test_a_lost_answer_is_settled_by_a_repeat_or_told_as_unknown(site, table, either, then):
    session, attempts = loopback.Session(site.endpoint), []

    def lose(**_):
        attempts.append(then)
        if len(attempts) == 1 or then == "lost":
            raise ReadTimeoutError(endpoint_url="")

    def deny(**_):
        return direct.denial() if attempts and then == "denied" else None

    session.events.register("after-call.dynamodb.TransactWriteItems", lose)
    session.events.register("before-call.dynamodb.TransactWriteItems", deny)
    message = received(either)
    with site.connect(session) as client:
        message.queue = client.queue(either.name)
        if then == "answered":
            work(client, table, message)
        else:
            with pytest.raises(rowq.Unavailable) as raised:
                work(client, table, message)
            assert raised.value.uncertain
    assert (items(table), bodies(either)) == ([{"id": "done", "n": 1}], ["next"])
    assert message.finished


def test_racing_holders_of_each_message_take_effect_once(client, table, either):
    """A lease of no length lets every consumer have every message."""
    jobs, racers = 8, 4
    for job in range(jobs):
        either.send(str(job), **group(either, f"g{job % 2}"))
    together, lost = threading.Barrier(racers, timeout=60), []
    one_by_one = threading.Lock()

    def race():
        for turn in range(jobs):
            # Receivers that collide spread out, so only turns make sure of a shared message.
            with nullcontext() if turn else one_by_one:
                leased = either.receive(lease=0)
            together.wait()
            try:
                with client.transaction() as transaction:
                    for message in leased:
                        transaction.acknowledge(message)
                        transaction.update_item(table, Key={"id": message.body}, **ADD)
            except rowq.LeaseLost:
                lost.append(leased)
            together.wait()

    with ThreadPoolExecutor(racers) as pool:
        for racer in [pool.submit(race) for _ in range(racers)]:
            racer.result()
    assert {item["id"]: item["n"] for item in items(table)} == {str(n): 1 for n in range(jobs)}
    assert lost
    assert either.counts() == (0, 0, 0)


def test_a_worker_leaves_alone_what_a_transaction_settled_or_lost(site, client, table, either):
    rivals = []

    def function(message):
        if message.body == "slow":
            site.clock.advance(70_000)
            rivals.extend(either.receive())
        try:
            with client.transaction() as transaction:
                transaction.acknowledge(message)
                new = Attr("id").not_exists()
                transaction.put_item(table, Item={"id": message.body[:4]}, ConditionExpression=new)
        except (rowq.ConditionFailed, rowq.LeaseLost):
            pass

    for body in ("fast", "fast again", "slow"):
        either.send(body, **group(either))
        rowq.Worker(function, either).drain()
    assert (items(table), either.counts()) == ([{"id": "fast"}], (0, 1, 0))
    work(client, table, *rivals)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"Key": {"id": "a", PRIVATE: 1.5}}, "not float"),
        ({"Key": {"id": {PRIVATE, 1}}}, "DynamoDB cannot"),
        ({"Key": {"id": 10**40 + 1}}, "38 digits"),
        ({"Key": PRIVATE}, "Key must be a dict"),
        ({"UpdateExpression": ""}, "needs UpdateExpression"),
        ({"ConditionExpression": Attr(PRIVATE)}, "ConditionExpression cannot be"),
        ({"ReturnValues": "ALL_NEW"}, "no parameter ReturnValues"),
        (
            {"ConditionExpression": Attr("a").eq(1), "ExpressionAttributeValues": {":v0": PRIVATE}},
            "placeholder :v0",
        ),
        ({"UpdateExpression": "ADD n :one, count :one"}, "reserved keyword: count"),
    ],
    ids=range(9),
)
def test_a_malformed_write_is_refused_without_its_values(client, table, queue, parameters, cause):
    def update():
        with client.transaction() as transaction:
            transaction.send(queue, "job")
            transaction.update_item(table, **{"Key": {"id": "a"}, **ADD, **parameters})

    with pytest.raises(rowq.InvalidRequest, match=cause) as raised:
        update()
    assert PRIVATE not in "".join(traceback.format_exception(raised.value))
    assert (items(table), bodies(queue)) == ([], [])


def test_what_is_missing_is_named(client, queue):
    no_table, no_queue = client.transaction(), client.transaction()
    no_table.send(queue, "job")
    no_table.put_item("absent", Item={"id": "a"})
    no_queue.send("absent", "job")
    with pytest.raises(rowq.ConfigurationError, match=r"absent.*does not exist"):
        no_table.commit()
    with pytest.raises(rowq.QueueNotFound, match="absent"):
        no_queue.commit()
    assert bodies(queue) == []


def test_more_writes_than_dynamodb_takes_are_refused(client, table, queue):
    transaction = client.transaction()
    transaction.send(queue, "job")
    for n in range(100):
        transaction.put_item(table, Item={"id": str(n)})
    with pytest.raises(rowq.InvalidRequest, match="at most 100 writes"):
        transaction.commit()


def test_an_endpoint_refuses_with_the_reason(rowq_client):
    message = received(rowq_client.create_queue("jobs"))
    with pytest.raises(rowq.InvalidRequest, match="direct=True"):
        work(rowq_client, "orders", message)
    assert not message.finished


def test_another_clients_queue_is_not_taken_for_ours(client, rowq_client):
    with pytest.raises(rowq.InvalidRequest, match="another client's"):
        client.transaction().send(rowq_client.queue("jobs"), "job")


def test_the_page_runs_and_prints_what_it_says(site, monkeypatch):
    for name, value in site.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    site.own_table("orders")
    site.own_table("accounts")
    site.client.create_queue("payments")
    site.client.create_queue("receipts")
    docs.run(*(code for code in docs.snippets("guides/transactions.md") if "grant_" not in code))
