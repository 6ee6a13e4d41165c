from datetime import timedelta

import pytest

import rowq


def test_peeking_pages_through_every_message_and_leases_none(queue, tap):
    queue.send_many(str(n) for n in range(130))
    assert sorted(int(each.body) for each in queue.peek()) == list(range(130))
    assert len(tap.made("PeekMessages")) == 2
    assert queue.counts() == (130, 0, 0)


def test_a_message_that_is_received_during_a_peek_comes_once(queue, rowq_server):
    # With this many in flight, receivers move the rows that they lease to later keys.
    for number in range(120):
        queue.send(str(number))
    peeking = queue.peek(page_size=100)
    first = next(peeking)
    while queue.receive(10, lease=3600):
        rowq_server.advance(1)
    assert sorted(int(each.body) for each in (first, *peeking)) == list(range(120))


def test_a_page_leads_to_the_next_by_its_token(queue):
    queue.send_many(["a", "b", "c"])
    first = queue.peek_page(limit=2)
    last = queue.peek_page(limit=2, token=first.next_token)
    assert [each.body for each in first.messages + last.messages] == ["a", "b", "c"]
    assert last.next_token is None


def test_peeking_selects_by_state_and_by_filter(queue):
    queue.send('{"n": 1}')
    queue.send('{"n": 2}')
    queue.send('{"n": 3}', delay=60)
    assert [each.json() for each in queue.peek(state=rowq.State.DELAYED)] == [{"n": 3}]
    assert [each.json() for each in queue.peek(filter={"body": {"n": [2]}})] == [{"n": 2}]
    with pytest.raises(rowq.InvalidRequest, match="AVAILABLE"):
        queue.peek_page(state="ASLEEP")


def test_a_message_is_found_by_its_id_until_it_is_cancelled(queue):
    sent = queue.send("later", delay=60, attributes={"n": 1})
    found = queue.get(sent.id)
    assert (found.body, found.attributes, found.state) == ("later", {"n": 1}, "DELAYED")
    assert (found.receive_count, round((found.due_at - found.sent_at).total_seconds())) == (0, 60)
    queue.cancel(sent.id)
    with pytest.raises(rowq.MessageNotFound):
        queue.get(sent.id)


def test_a_message_in_flight_is_not_cancelled(queue):
    sent = queue.send("held")
    queue.receive()
    with pytest.raises(rowq.MessageInFlight):
        queue.cancel(sent.id)


def test_a_paused_queue_delivers_once_it_is_resumed(queue, rowq_server):
    queue.pause()
    queue.send("waiting")
    rowq_server.advance(90)
    assert queue.receive() == []
    assert queue.stats() == (1, 0, 0, timedelta(seconds=90), True)
    queue.resume()
    assert (len(queue.receive()), queue.stats().paused) == (1, False)


def test_tags_are_added_and_removed(queue):
    queue.tag({"team": "mail", "tier": "1"})
    queue.untag("tier")
    assert queue.tags() == {"team": "mail"}


def test_a_higher_priority_goes_first(client):
    queue = client.create_queue("ranked", PriorityLevels=3)
    queue.send("low")
    queue.send("high", priority=2)
    assert [each.body for each in queue.messages(wait=0)] == ["high", "low"]
    with pytest.raises(rowq.InvalidRequest, match="priority"):
        queue.send("odd", priority="2")
