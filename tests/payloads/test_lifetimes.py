from datetime import timedelta

import pytest

import rowq
from tests.payloads.links import announce, dead_letter_queue_for, fail, put, read, uploaded

RETENTION = timedelta(days=14)
ALMOST = RETENTION - timedelta(minutes=1)


@pytest.fixture
def journey(rowq_client, rowq_server):
    """A FIFO queue, whose dead letters start their retention again, and one slow way round."""
    queue = rowq_client.create_queue("jobs.fifo", ContentBasedDeduplication=True)
    dead = dead_letter_queue_for(queue)
    for each in (queue, dead):
        each.configure(MessageRetentionPeriod=RETENTION)

    def go_round():
        fail(queue)
        rowq_server.advance(ALMOST)
        dead.redrive()
        rowq_server.advance(ALMOST)

    queue.send_payload(b"scan", group_id="g")
    rowq_server.advance(ALMOST)
    return queue, go_round


def test_a_payload_that_is_read_each_time_round_outlives_many_redrives(journey):
    queue, go_round = journey
    for _ in range(8):
        go_round()
        assert read(next(queue.peek())) == b"scan"


def test_a_payload_that_nobody_reads_expires_and_its_message_says_so(journey):
    queue, go_round = journey
    go_round()
    go_round()
    with pytest.raises(rowq.Refused, match="payload has expired"):
        queue.receive()[0].open()


@pytest.mark.parametrize("by_queue", [False, True])
def test_a_payload_outlives_a_years_schedule(queue, rowq_server, by_queue):
    year = timedelta(days=365)
    queue.configure(
        MaximumDelaySeconds=year, MessageRetentionPeriod=RETENTION, DelaySeconds=year * by_queue
    )
    queue.send_payload(b"scan", delay=None if by_queue else year)
    assert read(next(queue.peek())) == b"scan"  # A read must not shorten its life.
    rowq_server.advance(year + ALMOST)
    assert read(queue.receive()[0]) == b"scan"


def test_an_abandoned_upload_goes_after_two_days_and_a_sent_one_with_its_message(
    queue, rowq_server, files
):
    uploaded(queue, b"abandoned")
    queue.send_payload(b"sent")
    rowq_server.advance(timedelta(days=2, seconds=1))
    assert [path.read_bytes() for path in files()] == [b"sent"]
    rowq_server.advance(timedelta(days=2))
    assert files() == []


def test_repeating_an_upload_does_not_shorten_a_sent_payloads_life(queue, rowq_server, files):
    upload = announce(queue, b"scan")
    put(upload, b"scan")
    queue.call("SendMessage", **{k: v for k, v in upload.items() if k.startswith("Message")})
    assert (put(upload, b"scan"), len(files())) == (200, 1)
    rowq_server.advance(timedelta(days=3))
    assert read(queue.receive()[0]) == b"scan"


def test_a_message_is_refused_if_its_payload_is_missing_or_about_to_be(queue, rowq_server):
    upload = announce(queue, b"never uploaded")
    with pytest.raises(rowq.InvalidRequest, match="has not been uploaded"):
        queue.call("SendMessage", **{k: v for k, v in upload.items() if k.startswith("Message")})
    late = uploaded(queue, b"late")
    rowq_server.advance(timedelta(days=1, seconds=1))
    with pytest.raises(rowq.InvalidRequest, match="more than a day old"):
        queue.call("SendMessage", **late)


def test_a_message_that_was_sent_twice_keeps_its_payload_when_one_is_deleted(queue):
    message = uploaded(queue, b"scan")
    for _ in range(2):
        queue.call("SendMessage", **message)
    first, second = queue.receive(10)
    first.delete()
    assert read(second) == b"scan"
