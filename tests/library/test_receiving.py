from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import rowq
from tests.behaviour.harness import PATIENCE_S, wait_until


def test_a_message_knows_its_history(queue, rowq_server):
    sent_at = rowq_server.now
    queue.send('{"n": 1}')
    queue.receive()[0].release()
    [message] = queue.receive()
    assert (message.json(), message.receive_count, message.sent_at) == ({"n": 1}, 2, sent_at)
    assert (message.attributes, message.group_id, message.sequence_number) == ({}, None, None)


@pytest.mark.parametrize("change", ["extend", "release"])
def test_a_changed_lease_counts_from_now(queue, rowq_server, change):
    queue.send("job")
    [message] = queue.receive(lease=timedelta(seconds=10))
    rowq_server.advance(5)
    getattr(message, change)(timedelta(minutes=1))
    rowq_server.advance(59)
    assert queue.receive() == []
    rowq_server.advance(1)
    assert [again.id for again in queue.receive()] == [message.id]


def test_a_lease_that_has_passed_to_another_receiver_is_reported_lost(queue, rowq_server):
    queue.send("job")
    [stale] = queue.receive(lease=5)
    rowq_server.advance(5)
    [current] = queue.receive()
    with pytest.raises(rowq.LeaseLost):
        stale.extend(60)
    current.delete()
    assert queue.counts() == (0, 0, 0)


def test_any_number_are_extended_released_and_deleted(queue, rowq_server):
    queue.send_many(map(str, range(25)))
    held = list(queue.messages(wait=0, batch=10))
    assert queue.extend_many(held, 100) == 25
    rowq_server.advance(99)
    assert queue.counts() == (0, 25, 0)
    assert queue.release_many(held[:12]) == 12
    assert queue.delete_many(iter(held[12:])) == 13
    assert queue.counts() == (12, 0, 0)


def test_one_lost_lease_does_not_hold_back_the_others(queue):
    queue.send_many(map(str, range(25)))
    held = list(queue.messages(wait=0, batch=10))
    held[3].delete()
    with pytest.raises(rowq.BatchError) as raised:
        queue.release_many(held)
    [(position, message, error)] = raised.value.failures
    assert (position, message, type(error)) == (3, held[3], rowq.LeaseLost)
    assert raised.value.succeeded == queue.counts().available == 24


def test_leaving_the_loop_releases_what_it_had_not_reached(queue):
    queue.send_many("abcde"[index] for index in range(5))
    for message in queue.messages(batch=10):
        message.delete()
        break
    assert queue.counts() == (4, 0, 0)


def test_a_long_wait_is_made_of_several_polls(queue, rowq_server, tap):
    with ThreadPoolExecutor(1) as thread:
        found = thread.submit(list, queue.messages(wait=45))
        for polls, wait_s in enumerate([20, 20, 5], 1):
            wait_until(
                lambda polls=polls: (
                    len(tap.made("ReceiveMessage")) == polls and rowq_server.clock.waiting
                )
            )
            rowq_server.advance(wait_s)
        assert found.result(PATIENCE_S) == []
    assert [call["WaitTimeSeconds"] for call in tap.made("ReceiveMessage")] == [20, 20, 5]
