import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

import rowq

MIB = 1024 * 1024


def bodies(queue):
    return [message.body for message in queue.messages(wait=0, batch=10)]


def numbered(count):
    return [str(number) for number in range(count)]


def batches(tap):
    return [[e["MessageBody"] for e in call["Entries"]] for call in tap.made("SendMessageBatch")]


def test_attributes_come_back_as_the_values_that_were_sent(queue):
    attributes = {
        "text": "héllo ☃",
        "data": b"\x00\xff",
        "whole": -(10**30),
        "real": 0.1,
        "round": 2.0,
        "tiny": 1e-20,
        "money": Decimal("19.99"),
        "flag": False,
    }
    sent = queue.send("héllo", attributes=attributes, group_id="tenant")

    [message] = queue.receive()
    assert (message.id, message.body, message.group_id) == (sent.id, "héllo", "tenant")
    assert {name: (type(value), value) for name, value in message.attributes.items()} == {
        name: (type(value), value) for name, value in attributes.items()
    }


@dataclass
class Order:
    id: UUID
    lines: list


def test_a_dict_or_a_dataclass_is_sent_as_json(queue):
    line = {"price": Decimal("1.10"), "at": datetime(2030, 1, 2, tzinfo=UTC), "note": "é\0"}
    order = Order(UUID(int=7), [line])
    queue.send(order)
    queue.send_many([{"order": order}, rowq.Outgoing({"n": 1})])
    as_json = {
        "id": "00000000-0000-0000-0000-000000000007",
        "lines": [{"price": "1.10", "at": "2030-01-02T00:00:00+00:00", "note": "é\0"}],
    }
    received = sorted((each.json() for each in queue.receive(10)), key=sorted)
    assert received == [as_json, {"n": 1}, {"order": as_json}]


def test_a_custom_type_survives_being_passed_on(queue):
    attributes = {"id": rowq.Attribute("String.uuid", "7")}
    queue.send("first", attributes=attributes)
    queue.send("second", attributes=queue.receive()[0].typed_attributes)
    [message] = queue.receive()
    assert (message.attributes, message.typed_attributes) == ({"id": "7"}, attributes)


@pytest.mark.parametrize(
    "delay",
    [
        lambda: 89.5,
        lambda: timedelta(seconds=90),
        lambda: datetime.now(UTC) + timedelta(seconds=90),
    ],
    ids=["number", "timedelta", "datetime"],
)
def test_a_delay_is_rounded_up_to_a_second(queue, rowq_server, delay):
    queue.send("later", delay=delay())
    rowq_server.advance(89.9)
    assert bodies(queue) == []
    rowq_server.advance(0.1)
    assert bodies(queue) == ["later"]


def test_a_time_that_has_passed_means_now(queue):
    queue.send("late", delay=datetime(2020, 1, 1, tzinfo=UTC))
    assert bodies(queue) == ["late"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"body": ["a"]}, "a str, a dict or a dataclass, not list"),
        ({"body": {"a": {1}}}, "holds a value of type set"),
        ({"body": {"a": float("nan")}}, "cannot be sent as JSON"),
        ({"body": rowq.Outgoing("a")}, "is for send_many"),
        ({"body": "\ud800"}, "invalid character #xD800"),
        ({"attributes": {"a": None}}, "attribute a must be a str"),
        ({"attributes": {"a": float("nan")}}, "must be a number"),
        ({"delay": datetime(2040, 1, 1)}, "no time zone"),
        ({"delay": "5m"}, "number of seconds"),
        ({"delay": float("nan")}, "number of seconds"),
        ({"delay": -1}, "DelaySeconds"),
        ({"group_id": 7}, "group id must be a str"),
    ],
)
def test_bad_input_is_refused_with_its_cause(queue, arguments, cause):
    with pytest.raises(rowq.InvalidRequest, match=cause):
        queue.send(**{"body": "text", **arguments})
    assert queue.counts() == (0, 0, 0)


def test_a_string_is_not_sent_letter_by_letter(queue):
    with pytest.raises(rowq.InvalidRequest, match="For one, use send"):
        queue.send_many("hello")


def test_messages_go_in_order_and_are_read_only_a_batch_ahead(queue, tap):
    sent = {}

    def source():
        for number in range(25):
            assert number - len(sent) < 10
            yield str(number)

    assert queue.send_many(source(), on_sent=sent.__setitem__) == 25
    assert batches(tap) == [numbered(25)[:10], numbered(25)[10:20], numbered(25)[20:]]
    assert {m.body: rowq.Sent(m.id) for m in queue.messages(wait=0, batch=10)} == sent
    assert queue.send_many([]) == 0


@pytest.mark.parametrize(("extra_bytes", "sizes"), [(0, [2]), (1, [1, 1])])
def test_a_batch_is_filled_to_the_last_byte(queue, tap, extra_bytes, sizes):
    first = rowq.Outgoing("é" * (MIB // 4), attributes={"ñ": b"xy"})
    second = "a" * (MIB // 2 - len("ñBinaryxy".encode()) + extra_bytes)
    assert queue.send_many([first, second]) == 2
    assert [len(batch) for batch in batches(tap)] == sizes


@pytest.mark.parametrize("bad", ["\x00", "", "a" * (MIB + 1), b"bytes"], ids=lambda bad: bad[:5])
def test_a_refusal_stops_the_send_and_every_message_is_accounted_for(queue, bad):
    given = numbered(30)
    given[13] = bad
    with pytest.raises(rowq.BatchError, match="the first at position 13") as raised:
        queue.send_many(iter(given))

    failed = raised.value
    [(position, message, error)] = failed.failures
    assert (position, message, type(error)) == (13, bad, rowq.InvalidRequest)
    assert not failed.uncertain
    assert queue.counts().available == failed.succeeded < 20
    assert queue.send_many(failed.rest) == 29 - failed.succeeded
    assert sorted(bodies(queue)) == sorted(given[:13] + given[14:])
    assert str(pickle.loads(pickle.dumps(failed))) == str(failed)


def test_a_batch_with_no_answer_is_reported_as_uncertain(queue, tap):
    tap.fail("SendMessageBatch", 2)
    with pytest.raises(rowq.BatchError) as raised:
        queue.send_many(numbered(25))

    failed = raised.value
    assert (failed.succeeded, failed.uncertain) == (10, True)
    assert [failure.message for failure in failed.failures] == numbered(20)[10:]
    assert list(failed.rest) == numbered(25)[20:]


def failing_after(messages):
    yield from messages
    raise OSError("the disk failed")


def test_what_an_iterable_gave_before_it_raised_is_sent(queue):
    with pytest.raises(OSError, match="the disk failed"):
        queue.send_many(failing_after(numbered(13)))
    assert queue.counts().available == 13


def test_an_error_of_the_iterable_is_not_hidden_by_a_refusal(queue):
    with pytest.raises(rowq.BatchError) as raised:
        queue.send_many(failing_after(["good", "\x00"]))
    with pytest.raises(OSError, match="the disk failed"):
        queue.send_many(raised.value.rest)


def test_threads_share_a_client(queue):
    with ThreadPoolExecutor(16) as pool:
        sent = list(pool.map(queue.send, numbered(64)))
    received = {message.id: message.body for message in queue.messages(wait=0, batch=10)}
    assert [received[each.id] for each in sent] == numbered(64)
