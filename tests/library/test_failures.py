"""Releasing with each outcome, and what a worker records."""

import logging
from datetime import timedelta

import pytest

import rowq
from rowq.client.errors import from_service

pytestmark = pytest.mark.parametrize("suffix", ["", ".fifo"])


@pytest.fixture
def dead(client, suffix):
    return client.create_queue(f"dead{suffix}")


@pytest.fixture
def jobs(client, dead, suffix):
    policy = {"deadLetterTargetArn": dead.attributes()["QueueArn"], "maxReceiveCount": 2}
    return client.create_queue(f"jobs{suffix}", RedrivePolicy=policy)


def fill(queue, count=1):
    ids = []
    fifo = {"group_id", "deduplication_id"} if queue.is_fifo else ()
    messages = (rowq.Outgoing(str(n), **dict.fromkeys(fifo, str(n))) for n in range(count))
    queue.send_many(messages, on_sent=lambda _, sent: ids.append(sent.id))
    return ids


def receive_all(queue):
    return list(queue.messages(wait=0, batch=10))


def raising(error):
    def function(_):
        raise error

    return function


def test_an_error_is_recorded_and_follows_the_message(jobs, dead, rowq_server):
    [sent], began = fill(jobs), rowq_server.now
    jobs.receive()[0].release(timedelta(seconds=5), error="No order 17")
    assert jobs.receive() == []
    rowq_server.advance(5)
    jobs.receive(lease=10)
    rowq_server.advance(10)
    jobs.receive()
    reported, expired = dead.get(sent).failures
    assert reported == (began, 1, rowq.FailureType.RETRY, "No order 17", "No order <*>")
    assert (expired.receive_count, expired.type) == (2, rowq.FailureType.LEASE_EXPIRED)
    assert [each.failures for each in dead.peek()] == [[reported, expired]]


@pytest.mark.parametrize("refusal", [None, "InvalidAction", "AccessDenied"])
def test_a_plain_release_is_a_retry_and_needs_no_more_than_sqs(jobs, tap, rowq_server, refusal):
    ids = fill(jobs, 3)
    for action in ("ReleaseMessage", "ReleaseMessageBatch") if refusal else ():
        tap.before[action] = raising(from_service(refusal, "No."))
    first, *others = receive_all(jobs)
    first.release(5)
    assert jobs.release_many(others, 5) == 2
    rowq_server.advance(4)
    assert jobs.receive() == []
    rowq_server.advance(1)
    assert len(receive_all(jobs)) == 3
    types = [failure.type for each in ids for failure in jobs.get(each).failures]
    assert types == ["LEASE_EXPIRED" if refusal else "RETRY"] * 3


def test_each_outcome_works_on_many_messages(jobs, dead, rowq_server):
    fill(jobs, 12)
    assert jobs.defer_many(receive_all(jobs), 30) == 12
    assert jobs.receive() == []
    rowq_server.advance(30)
    messages = receive_all(jobs)
    assert [each.receive_count for each in messages] == [1] * 12
    assert jobs.release_many(messages, error=KeyError("k")) == 12
    assert jobs.reject_many(receive_all(jobs), "hopeless") == 12
    errors = [[each.error for each in letter.failures] for letter in dead.peek()]
    assert (errors, jobs.counts()) == ([["KeyError: 'k'", "hopeless"]] * 12, (0, 0, 0))


def test_a_stale_message_is_not_rejected_and_the_others_are(jobs, dead):
    fill(jobs, 2)
    stale, held = receive_all(jobs)
    stale.release()
    jobs.receive()
    with pytest.raises(rowq.BatchError) as failed:
        jobs.reject_many([stale, held], "bad")
    assert [(each.message, type(each.error)) for each in failed.value.failures] == [
        (stale, rowq.LeaseLost)
    ]
    assert [letter.id for letter in dead.peek()] == [held.id]


def test_a_worker_records_the_exception(jobs, dead, caplog):
    def look_up_carrier(_):
        return {}["BR"]

    [sent] = fill(jobs)
    rowq.Worker(look_up_carrier, jobs, retry_delay=0).drain()
    first, last = dead.get(sent).failures
    assert first.cause == last.cause == "KeyError: 'BR'"
    assert last.error.startswith("KeyError: 'BR'\n\nTraceback")
    assert 'in look_up_carrier\n    return {}["BR"]' in last.error
    assert caplog.messages == [f"The function failed on {sent} of {jobs.name}"] * 2


@pytest.mark.parametrize("text", ["\0\x1b[2J\udcff\uffff", "é" * 10**6], ids=["odd", "long"])
def test_any_text_of_an_exception_can_be_recorded(jobs, text, caplog):
    # pytest-xdist cannot send a captured log that has a lone surrogate.
    caplog.set_level(logging.CRITICAL, "rowq.worker")
    [sent] = fill(jobs)
    rowq.Worker(raising(ValueError(text)), jobs).drain()
    [failure] = jobs.get(sent).failures
    assert failure.error.startswith(f"ValueError: {text[:5]}")
    assert failure.error.endswith("raise error")


def test_a_deferral_spends_no_receive(jobs, rowq_server, caplog):
    [sent] = fill(jobs)
    caplog.set_level(logging.INFO, "rowq.worker")
    for _ in range(4):
        rowq.Worker(raising(rowq.Defer(100)), jobs).drain()
        rowq_server.advance(99)
        assert jobs.receive() == []
        rowq_server.advance(1)
    assert jobs.get(sent).failures == []
    assert jobs.receive()[0].receive_count == 1
    assert caplog.messages == [f"The function deferred {sent} of {jobs.name} by 100 s"] * 4


def test_a_rejection_goes_to_the_dead_letter_queue_at_once(jobs, dead, caplog):
    [sent] = fill(jobs)
    rowq.Worker(raising(rowq.Reject("not\nJSON")), jobs).drain()
    assert [(each.type, each.error) for each in dead.get(sent).failures] == [
        ("REJECT", "not\nJSON")
    ]
    assert caplog.messages == [f"The function rejected {sent} of {jobs.name}: 'not\\nJSON'"]


def test_a_rejection_with_nowhere_to_go_is_a_retry(dead, rowq_server, caplog):
    [sent] = fill(dead)
    rowq.Worker(raising(rowq.Reject("not JSON")), dead, retry_delay=5).drain()
    assert [(each.type, each.error) for each in dead.get(sent).failures] == [("RETRY", "not JSON")]
    assert f"{sent} will be retried instead: The queue {dead.name} has no dead-" in caplog.text
    assert dead.receive() == []
    rowq_server.advance(5)
    with pytest.raises(rowq.InvalidRequest, match="no dead-letter queue"):
        dead.receive()[0].reject("not JSON")


def test_a_refused_rejection_that_the_function_ignores_does_not_delete_the_message(dead):
    def careless(message):
        with pytest.raises(rowq.InvalidRequest):
            message.reject("bad")

    fill(dead)
    rowq.Worker(careless, dead).drain()
    assert dead.counts().in_flight == 1


@pytest.mark.parametrize("code", ["InvalidAction", "AccessDenied"])
@pytest.mark.parametrize(
    ("error", "delay_s"), [(KeyError(), 5), (rowq.Reject("bad"), 5), (rowq.Defer(200), 200)]
)
def test_without_release_message_a_worker_retries_plainly(
    jobs, tap, rowq_server, caplog, code, error, delay_s
):
    [sent] = fill(jobs)
    tap.before["ReleaseMessage"] = raising(from_service(code, "No."))
    rowq.Worker(raising(error), jobs, retry_delay=5).drain()
    assert f"{sent} of {jobs.name} gets a plain retry" in caplog.text
    rowq_server.advance(delay_s - 1)
    assert jobs.receive() == []
    rowq_server.advance(1)
    assert len(jobs.receive()) == 1


def test_a_failure_that_cannot_be_reported_comes_back_when_its_lease_ends(jobs, tap, rowq_server):
    [sent] = fill(jobs)
    tap.fail("ReleaseMessage", 1)
    rowq.Worker(raising(rowq.Reject("bad")), jobs).drain()
    rowq_server.advance(60)
    assert jobs.receive()[0].id == sent
