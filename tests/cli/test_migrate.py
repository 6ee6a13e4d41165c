import json
import signal
import uuid

import pytest

import rowq
from rowq import Attribute, Outgoing
from rowq_cli.transfer import move_messages
from rowq_cli.transfer.sqs_transport import SqsTransport

TYPED = {"n": Attribute("Number.int", "7"), "blob": Attribute("Binary", b"\x00\xff")}


@pytest.fixture(autouse=True)
def _short_polls(monkeypatch):
    monkeypatch.setattr(move_messages, "POLL_S", 0)


@pytest.fixture(scope="module")
def sqs(ministack):
    with rowq.Client(SqsTransport(ministack, profile=None, region=None)) as client:
        yield client


@pytest.fixture
def name():
    return f"jobs-{uuid.uuid4().hex}"


def bodies(queue):
    return [message.body for message in queue.peek()]


def test_settings_wiring_and_messages_come_over_and_the_rest_is_reported(
    run, sqs, client, name, ministack
):
    dead = sqs.create_queue(f"{name}-dead", MessageRetentionPeriod=7200)
    dead.send("failed")
    policy = {"deadLetterTargetArn": dead.attributes()["QueueArn"], "maxReceiveCount": 4}
    old = sqs.create_queue(name, VisibilityTimeout=77, RedrivePolicy=policy, tags={"team": "shop"})
    old.send("held")
    old.receive()
    old.send("later", delay=900)
    old.send_many(Outgoing(str(n), attributes=TYPED) for n in range(25))
    old.configure(DelaySeconds=60)

    assert run.json(f"migrate {name} --from {ministack}", 6) == [
        {"name": name, "moved": 25, "left": {"available": 0, "in_flight": 1, "delayed": 1}},
        {"name": dead.name, "moved": 0, "left": {"available": 1, "in_flight": 0, "delayed": 0}},
    ]
    new = client.queue(name)
    assert (new.counts(), new.tags()) == ((25, 0, 0), {"team": "shop"})
    assert sorted(map(int, bodies(new))) == list(range(25))
    assert all(message.typed_attributes == TYPED for message in new.peek())
    assert new.attributes()["VisibilityTimeout"] == "77"
    here = client.queue(dead.name).attributes()
    assert here["MessageRetentionPeriod"] == "7200"
    wiring = json.loads(new.attributes()["RedrivePolicy"])
    assert wiring == {"deadLetterTargetArn": here["QueueArn"], "maxReceiveCount": 4}


def test_a_fifo_queue_keeps_its_order_there_and_back(run, sqs, client, name, ministack):
    old = sqs.create_queue(f"{name}.fifo", ContentBasedDeduplication=True)
    old.send_many(Outgoing(str(n), group_id="g") for n in range(25))
    run(f"migrate {old.name} --from {ministack}")
    assert bodies(client.queue(old.name)) == [str(n) for n in range(25)]
    run(f"migrate {old.name} --back-to {ministack}")
    assert [message.body for message in old.receive(10)] == [str(n) for n in range(10)]
    assert (old.counts()[:2], client.queue(old.name).counts()) == ((15, 10), (0, 0, 0))


def test_a_message_that_does_not_fit_stays_with_the_rest_of_its_group(
    run, sqs, client, name, ministack
):
    old = sqs.create_queue(f"{name}.fifo", ContentBasedDeduplication=True)
    new = client.create_queue(old.name, MaximumMessageSize=1024)
    for body, group in [("a1", "a"), ("a2" * 600, "a"), ("a3", "a"), ("b1", "b")]:
        old.send(body, group_id=group)
    error = run.error(f"migrate {old.name} --from {ministack}", 6)
    assert "keeps its own" in error
    assert "1024 bytes" in error
    assert (sorted(bodies(new)), old.counts()) == (["a1", "b1"], (2, 0, 0))


def test_a_message_stays_at_the_source_until_it_has_arrived(
    run, sqs, client, name, ministack, monkeypatch
):
    old, call = sqs.create_queue(name), client.transport.call
    old.send_many(["a", "b"])

    def failing(action, members):
        if action == "SendMessageBatch":
            raise rowq.Unavailable("The network is down.")
        return call(action, members)

    monkeypatch.setattr(client.transport, "call", failing)
    assert "at the source" in run.error(f"migrate {name} --from {ministack}", 5)
    assert old.counts() == (2, 0, 0)


def test_follow_outlasts_silence_and_faults_until_a_signal(
    run, sqs, client, name, ministack, monkeypatch
):
    old, receive, polls = sqs.create_queue(name), rowq.Queue.receive, []

    def eventful(queue, *arguments, **options):
        polls.append(queue)
        if len(polls) == 2:
            raise rowq.Unavailable("The network is down.")
        if len(polls) == 3:
            old.send("a straggler")
            signal.raise_signal(signal.SIGINT)
        return receive(queue, *arguments, **options)

    monkeypatch.setattr(rowq.Queue, "receive", eventful)
    monkeypatch.setattr(move_messages, "RETRY_PAUSE_S", 0)
    run(f"migrate {name} --from {ministack} --follow --parallel 1")
    assert (bodies(client.queue(name)), old.counts()) == (["a straggler"], (0, 0, 0))


def test_a_queue_is_not_migrated_onto_itself(run, client, rowq_server):
    jobs = client.create_queue("jobs")
    sent = jobs.send("one")
    alias = rowq_server.endpoint.replace("127.0.0.1", "localhost")
    assert "same queue" in run.error(f"migrate jobs --from {alias}", 2)
    assert "same queue" in run.error(f"migrate jobs --from {alias} --sqs-region eu-west-1", 2)
    assert (jobs.get(sent.id).receive_count, jobs.tags()) == (0, {})


def test_a_large_payload_is_not_rolled_back_as_a_pointer_to_nothing(
    run, sqs, client, name, ministack
):
    old, new = sqs.create_queue(name), client.create_queue(name)
    new.send_payload(b"large")
    assert "large payload" in run.error(f"migrate {name} --back-to {ministack}", 6)
    assert (old.counts(), new.counts()) == ((0, 0, 0), (1, 0, 0))


def test_a_queue_that_the_source_lacks_stops_everything(run, sqs, name, ministack):
    sqs.create_queue(name)
    assert "has no queue nope" in run.error(f"migrate {name} nope --from {ministack}", 3)
    assert run.json("queues") == []
