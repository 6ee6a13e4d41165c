import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import rowq
from tests.behaviour.harness import PATIENCE_S, wait_until


@contextmanager
def running(worker, rowq_server):
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(worker.run)
        try:
            yield
        finally:
            worker.stop()
            wait_until(lambda: rowq_server.advance(1) or done.done())  # Ends any poll.
        done.result()


def fill(queue, count):
    queue.send_many(f"{queue.name}{number}" for number in range(count))
    return queue


def fail(message):
    raise ValueError(message.body)


async def never_begun(message):
    yield message


def test_each_message_is_worked_on_once_and_deleted(queue):
    seen = []
    rowq.Worker(lambda message: seen.append(message.body), fill(queue, 40), concurrency=8).drain()
    assert sorted(seen) == sorted(f"jobs{number}" for number in range(40))
    assert queue.counts() == (0, 0, 0)


def test_draining_includes_what_the_work_itself_sends(client):
    first, second = client.create_queue("first"), fill(client.create_queue("second"), 1)
    seen = []

    def work(message):
        seen.append(message.body)
        if message.queue == second:
            first.send("follow-up")

    rowq.Worker(work, [first, second], concurrency=2).drain()
    assert seen == ["second0", "follow-up"]


def test_busy_queues_are_served_by_weight(client):
    high, low = (fill(client.create_queue(name), 20) for name in ("high", "low"))
    seen = []
    rowq.Worker(lambda message: seen.append(message.queue), {low: 1, high: 3}).drain()
    assert [seen[start : start + 4].count(high) for start in range(0, 24, 4)] == [3] * 6
    assert len(seen) == 40


def test_a_queue_that_was_empty_does_not_shut_out_the_others(client, rowq_server):
    busy, quiet = fill(client.create_queue("busy"), 40), client.create_queue("quiet")
    seen = []

    def work(message):
        seen.append(message.queue)
        if len(seen) == 20:
            fill(quiet, 20)
            threading.Event().wait(1)  # The worker passes over an empty queue for this long.

    with running(rowq.Worker(work, [busy, quiet], wait=1), rowq_server):
        wait_until(lambda: len(seen) == 60)
    assert 4 <= seen[20:30].count(busy) <= 6


def test_no_more_is_leased_than_can_start(queue, rowq_server, tap):
    started, finish = [], threading.Semaphore(0)

    def work(message):
        started.append(message)
        finish.acquire(timeout=PATIENCE_S)

    with running(rowq.Worker(work, fill(queue, 20), concurrency=3), rowq_server):
        wait_until(lambda: len(started) == 3)
        finish.release()
        wait_until(lambda: len(started) == 4)
        wait_until(lambda: queue.counts() == (16, 3, 0))
        assert [call["MaxNumberOfMessages"] for call in tap.made("ReceiveMessage")] == [3, 1]
        finish.release(20)


def test_what_finishes_during_a_delete_is_deleted_in_one_batch(queue, tap):
    finished = threading.Semaphore(0)

    def wait_for_the_others(_):
        del tap.before["DeleteMessageBatch"]
        assert all(finished.acquire(timeout=PATIENCE_S) for _ in range(10))
        wait_until(lambda: not worker._heartbeat._leases)

    tap.before["DeleteMessageBatch"] = wait_for_the_others
    worker = rowq.Worker(lambda _: finished.release(), fill(queue, 10), concurrency=10)
    worker.drain()
    assert len(tap.made("DeleteMessageBatch")) <= 3
    assert (tap.made("ReceiveMessage")[0]["MaxNumberOfMessages"], queue.counts()) == (10, (0, 0, 0))


def test_a_busy_queue_gets_several_receives_at_once_and_one_may_fail(queue, rowq_server, tap):
    together, started, finish = threading.Barrier(2), [], threading.Event()

    def meet(_):
        if len(tap.made("ReceiveMessage")) in (2, 3) and together.wait(PATIENCE_S) == 0:
            raise rowq.Unavailable("The network is down.")

    def work(message):
        started.append(message)
        finish.wait(PATIENCE_S)

    tap.before["ReceiveMessage"] = meet
    with running(rowq.Worker(work, fill(queue, 50), concurrency=35), rowq_server):
        wait_until(lambda: len(started) == 35)
        assert queue.counts() == (15, 35, 0)
        finish.set()
        wait_until(lambda: queue.counts() == (0, 0, 0))
    assert len(started) == 50


def test_a_cap_on_messages_in_flight_does_not_end_a_drain_early(client):
    queue = fill(client.create_queue("jobs", MaxInFlight=1), 8)
    assert len(rowq.Worker(id, queue).drain().handled) == 8


def test_draining_says_what_became_of_each_message(queue, monkeypatch):
    errors = {"later": rowq.Defer(60), "bad": rowq.Reject("No."), "wrong": AssertionError()}
    ids = {body: queue.send(body).id for body in ["good", *errors]}
    monkeypatch.setattr("rowq.client.outcomes.failure_observers", [(observed := []).append])

    def work(message):
        if message.body in errors:
            raise errors[message.body]

    drained = rowq.Worker(work, queue).drain()
    assert (drained.handled, drained.deferred) == ([ids["good"]], [ids["later"]])
    failed = {message.body: error for message, error in drained.failed}
    assert failed == {"bad": errors["bad"], "wrong": errors["wrong"]}
    assert observed == [errors["wrong"]]


@pytest.mark.parametrize(("may_read_attributes", "back_after_s"), [(True, 17), (False, 70)])
def test_a_failed_message_waits_for_its_queues_timeout_and_backoff(
    client, rowq_server, tap, may_read_attributes, back_after_s
):
    backoff = {"initialSeconds": 10, "multiplier": 1, "maximumSeconds": 10}
    queue = client.create_queue("jobs", VisibilityTimeout=7, RetryBackoff=backoff)
    if not may_read_attributes:
        tap.fail("GetQueueAttributes", 1)
    rowq.Worker(fail, fill(queue, 3)).drain()
    assert len(tap.made("GetQueueAttributes")) == 1
    rowq_server.advance(back_after_s - 0.1)
    assert queue.receive() == []
    rowq_server.advance(1.1)  # The backoff has up to a tenth more of jitter.
    assert len(queue.receive(10)) == 3


def test_a_fifo_queue_is_asked_for_one_message_at_a_time(client, queue, tap):
    """A larger batch could hold two messages of one group."""
    for action in ("ReceiveMessage", "DeleteMessageBatch"):
        tap.before[action] = lambda members: members.update(QueueUrl="jobs")
    fill(queue, 5)
    rowq.Worker(id, client.queue("jobs.fifo"), concurrency=8).drain()
    assert {call["MaxNumberOfMessages"] for call in tap.made("ReceiveMessage")} == {1}
    assert queue.counts() == (0, 0, 0)


@pytest.mark.parametrize(("options", "back_after_s"), [({}, 30), ({"retry_delay": 5}, 5)])
@pytest.mark.parametrize("function", [fail, sys.exit, lambda message: (yield message), never_begun])
def test_a_message_whose_function_failed_comes_back(
    queue, rowq_server, caplog, function, options, back_after_s
):
    rowq.Worker(function, fill(queue, 1), **options).drain()
    rowq_server.advance(back_after_s - 1)
    assert queue.receive() == []
    rowq_server.advance(1)
    [message] = queue.receive()
    assert f"The function failed on {message.id} of jobs" in caplog.messages


@pytest.mark.parametrize(
    "release", [lambda m: m.release(100), lambda m: m.queue.release_many([m], 100)]
)
def test_a_message_that_the_function_released_is_not_deleted(queue, rowq_server, release):
    rowq.Worker(release, fill(queue, 1)).drain()
    rowq_server.advance(100)
    assert queue.counts() == (1, 0, 0)


def test_a_lease_is_renewed_while_the_function_runs_though_a_heartbeat_fails(
    queue, rowq_server, tap
):
    renewals, stolen = threading.Semaphore(0), []
    tap.fail("ChangeMessageVisibilityBatch", 1)
    tap.after["ChangeMessageVisibilityBatch"] = lambda _: renewals.release()

    def work(_):
        for _ in range(3):
            rowq_server.advance(0.6)
            stolen.extend(queue.receive())
            assert renewals.acquire(timeout=PATIENCE_S)

    rowq.Worker(work, fill(queue, 1), lease=1).drain()
    assert (stolen, queue.counts()) == ([], (0, 0, 0))


def test_a_heartbeat_under_way_does_not_undo_a_release(queue, rowq_server, tap):
    beating, released = threading.Event(), threading.Event()

    def dawdle(_):
        beating.set()
        released.wait(0.3)

    def work(message):
        assert beating.wait(PATIENCE_S)
        message.release(100)
        released.set()

    tap.before["ChangeMessageVisibilityBatch"] = dawdle
    rowq.Worker(work, fill(queue, 1), lease=1).drain()
    rowq_server.advance(99)
    assert queue.receive() == []
    rowq_server.advance(1)
    assert len(queue.receive()) == 1


def test_the_worker_outlives_the_network_and_loses_nothing(queue, rowq_server, tap, caplog):
    tap.fail("ReceiveMessage", 1)
    tap.fail("DeleteMessageBatch", 1)
    seen = []
    with running(rowq.Worker(seen.append, fill(queue, 1)), rowq_server):
        wait_until(lambda: "may be delivered again" in caplog.text)
        rowq_server.advance(60)
        wait_until(lambda: len(seen) == 2)
    assert [message.receive_count for message in seen] == [1, 2]
    assert queue.counts() == (0, 0, 0)


def test_a_missing_queue_ends_the_worker_after_its_work(client, queue):
    worker = rowq.Worker(id, [fill(queue, 1), client.queue("typo")], concurrency=2)
    with pytest.raises(rowq.QueueNotFound, match="typo"):
        worker.run()
    assert queue.counts() == (0, 0, 0)


def test_what_a_poll_brings_after_a_stop_is_still_worked_on(queue, tap):
    seen = []
    worker = rowq.Worker(seen.append, fill(queue, 3))
    tap.before["ReceiveMessage"] = lambda _: worker.stop()
    worker.run()
    assert (len(seen), queue.counts()) == (1, (2, 0, 0))


PROGRAM = """
import rowq, sys
def work(message):
    print("started", flush=True)
    sys.stdin.readline()
class Worker(rowq.Worker):
    def stop(self):
        super().stop()
        print("stopping", flush=True)
Worker(work, rowq.connect().queue("jobs")).run()
"""


@pytest.mark.parametrize(
    ("signals", "status", "counts"), [(1, 0, (2, 0, 0)), (2, -signal.SIGTERM, (2, 1, 0))]
)
def test_sigterm_lets_the_work_finish_unless_it_is_repeated(queue, signals, status, counts):
    fill(queue, 3)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], **pipes) as process:
        try:
            assert process.stdout.readline() == "started\n"
            process.terminate()
            assert process.stdout.readline() == "stopping\n"
            if signals == 2:
                process.terminate()
            process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
    assert (process.returncode, queue.counts()) == (status, counts)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: {"function": "app:handle"}, "function, and then its queues"),
        (lambda _: {"queues": []}, "at least one queue"),
        (lambda _: {"queues": "jobs"}, "client.queue"),
        (lambda queue: {"queues": {queue: 0}}, "weight"),
        (lambda _: {"concurrency": 0}, "concurrency"),
        (lambda _: {"lease": 0}, "lease must be from 1"),
        (lambda _: {"wait": 21}, "wait must be from 1 to 20"),
    ],
)
def test_a_worker_that_could_not_work_is_refused(queue, change, cause):
    with pytest.raises(rowq.InvalidRequest, match=cause):
        rowq.Worker(**{"function": print, "queues": queue, **change(queue)})
