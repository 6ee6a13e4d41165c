"""A message's history, the archive and replays."""

from datetime import datetime, timedelta

import pytest

import rowq

HOUR = timedelta(hours=1)


@pytest.fixture
def done(queue):
    """The id of a message that failed once, and was then deleted."""
    queue.configure(ArchiveSeconds=timedelta(days=1))
    sent = queue.send("job")
    queue.receive()[0].release(error="KeyError")
    queue.receive()[0].delete()
    return sent.id


@pytest.mark.parametrize("transport", ["http", "direct"], indirect=True)
def test_a_deleted_message_is_in_the_archive_with_its_history(queue, done):
    (sent, failed, deleted), incomplete_reason = queue.history(done)
    assert (sent.type, failed.failure.error, deleted.type) == ("SENT", "KeyError", "DELETED")
    assert incomplete_reason is None
    assert [(each.id, each.outcome) for each in queue.peek(since=HOUR)] == [(done, "DELETED")]
    assert list(queue.peek(until=sent.at)) == []
    assert queue.get(done, include_archived=True).body == "job"
    with pytest.raises(rowq.MessageNotFound):
        queue.get(done)


def test_a_replay_goes_to_a_chosen_queue(client, queue, done):
    other = client.create_queue("other")
    assert queue.replay(since=2 * HOUR, until=HOUR, to=other).wait().moved == 0
    task = queue.replay(since=HOUR, to=other).wait()
    assert (task.kind, task.destination, task.moved) == ("REPLAY", "other", 1)
    [copy] = other.receive()
    replayed = queue.history(done).events[-1]
    assert (copy.replay_of, replayed.queue, replayed.message_id) == (done, "other", copy.id)


@pytest.mark.parametrize("since", [datetime.fromisoformat("2027-01-01"), 3_600, "1h", None])
def test_a_replay_needs_a_start_that_has_one_meaning(queue, done, since):
    with pytest.raises(rowq.InvalidRequest, match="a datetime with a time zone"):
        queue.replay(since=since)
    assert queue.moves() == []
