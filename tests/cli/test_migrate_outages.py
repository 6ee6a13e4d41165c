"""`rowq migrate --follow` spends one receive on each message, however long it has to wait."""

import signal
import threading
import time

import pytest

import rowq
from rowq.engine.base.clock import ManualClock
from rowq.store.sqlite import SqliteStore
from rowq_cli.transfer import move_messages
from rowq_cli.transfer.sqs_transport import SqsTransport
from rowq_pytest.server import Server

BODIES = [f"{n:02}" for n in range(30)]
LEASE_S = 1


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(move_messages, "POLL_S", 0)
    monkeypatch.setattr(move_messages, "RETRY_PAUSE_S", 0)
    monkeypatch.setattr(move_messages, "REFRESH_S", 0.01)
    monkeypatch.setattr(move_messages, "LEASE_S", LEASE_S)


@pytest.fixture
def old_server(clock):
    server = Server(account="111111111111")
    with server.running(), server.serving(SqliteStore(None), ManualClock(clock.now_ms())):
        yield server


@pytest.fixture(params=["", ".fifo"])
def old(request, old_server):
    """A source that dead-letters a message at its second receive."""
    with rowq.connect(old_server.endpoint) as client:
        dead = client.create_queue(f"dead{request.param}")
        policy = {"deadLetterTargetArn": dead.attributes()["QueueArn"], "maxReceiveCount": 1}
        kind = {"ContentBasedDeduplication": True} if request.param else {}
        yield client.create_queue(f"jobs{request.param}", RedrivePolicy=policy, **kind)


@pytest.fixture
def follow(run, old, old_server, monkeypatch):
    """Runs the mover until it finds the source empty, and `on_empty` has been called."""

    def migrate(on_empty=lambda: None):
        receive, empties = rowq.Queue.receive, []

        def receive_or_stop(queue, *arguments, **options):
            if not (batch := receive(queue, *arguments, **options)):
                empties.append(queue)
                if len(empties) == 1:
                    on_empty()
                elif len(empties) == 2:
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return batch

        monkeypatch.setattr(rowq.Queue, "receive", receive_or_stop)
        return f"migrate {old.name} --from {old_server.endpoint} --follow --parallel 1"

    return migrate


def fill(queue, bodies=BODIES):
    queue.send_many(rowq.Outgoing(body, group_id="g") for body in bodies)


def dead_letters(queue):
    return sum(queue.client.queue(queue.name.replace("jobs", "dead")).counts())


def outlast_the_lease(server, queue):
    """Moves the clock past the leases' first end, in steps that each wait for their renewal."""
    for _ in range(2):
        server.advance(LEASE_S * 0.6)
        deadline = time.monotonic() + 10
        while time.monotonic() < deadline and any(
            (held.due_at - server.now).total_seconds() < LEASE_S
            for held in queue.peek(state="IN_FLIGHT")
        ):
            time.sleep(0.02)


def test_a_batch_is_held_while_the_target_is_down(
    run, follow, client, old, old_server, monkeypatch
):
    call, failures, held = client.transport.call, iter(range(4)), []

    def failing(action, members):
        if action == "SendMessageBatch" and (failure := next(failures, None)) is not None:
            if failure == 3:
                outlast_the_lease(old_server, old)
                held.append(old.counts().in_flight)
            raise rowq.Unavailable("The network is down.")
        return call(action, members)

    fill(old)
    monkeypatch.setattr(client.transport, "call", failing)
    run(follow())
    arrived = [message.body for message in client.queue(old.name).peek()]
    assert (arrived if old.is_fifo else sorted(arrived)) == BODIES
    assert (held, dead_letters(old)) == ([10], 0)


def test_a_delete_that_fails_is_repeated_without_the_send(run, follow, client, old, monkeypatch):
    call, failures = SqsTransport.call, iter(range(2))

    def failing(transport, action, members):
        if action == "DeleteMessageBatch" and next(failures, None) is not None:
            raise rowq.Unavailable("The network is down.")
        return call(transport, action, members)

    fill(old)
    monkeypatch.setattr(SqsTransport, "call", failing)
    run(follow())
    assert sorted(message.body for message in client.queue(old.name).peek()) == BODIES


def test_a_message_that_the_target_refuses_is_received_only_once(
    run, follow, client, old, old_server
):
    client.create_queue(old.name, MaximumMessageSize=1024)
    fill(old, ["too large" * 200])
    run(follow(lambda: outlast_the_lease(old_server, old)), 6)
    assert (old.counts(), dead_letters(old)) == ((1, 0, 0), 0)


def test_a_release_that_fails_is_reported(run, client, old, old_server, monkeypatch):
    call = SqsTransport.call

    def failing(transport, action, members):
        if action == "ChangeMessageVisibilityBatch":
            raise rowq.AccessDenied("Not allowed.")
        return call(transport, action, members)

    client.create_queue(old.name, MaximumMessageSize=1024)
    fill(old, ["too large" * 200])
    monkeypatch.setattr(SqsTransport, "call", failing)
    error = run.error(f"migrate {old.name} --from {old_server.endpoint}", 6)
    assert "Could not release 1 message at the source" in error
