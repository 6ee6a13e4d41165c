import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from rowq.client import payloads


@pytest.fixture
def jobs(client):
    return client.create_queue("jobs", PriorityLevels=3)


@pytest.fixture
def dead(run, client):
    """Six orders have failed."""
    run("create orders --dead-letter-queue dead --max-receives 1")
    orders = client.queue("orders")
    orders.send_many(
        json.dumps({"id": n, "to": {"land": "BR" if n % 3 else "DE"}}) for n in range(6)
    )
    orders.release_many(orders.receive(10))
    assert orders.receive() == []
    return client.queue("dead")


def order_ids(queue):
    return sorted(message.json()["id"] for message in queue.peek())


def test_send_takes_a_body_or_standard_input_with_its_options(run, jobs):
    sent = run("send jobs first -a kind=a=b --priority 2 --delay 5m").stdout.strip()
    first = jobs.get(sent)
    assert first.attributes == {"kind": "a=b", "rowq.priority": 2}
    assert first.due_at - first.sent_at == timedelta(minutes=5)
    assert jobs.get(run("send jobs", stdin="one\r\ntwo\n").stdout.strip()).body == "one\r\ntwo\n"
    at = datetime.now(UTC) + timedelta(minutes=10)
    later = jobs.get(run.json(f"send jobs third --at {at.isoformat()}")["id"])
    assert 590 < (later.due_at - later.sent_at).total_seconds() <= 600


def test_equal_bodies_all_reach_a_fifo_queue(run, client):
    queue = client.create_queue("jobs.fifo")
    assert "--group" in run.error("send jobs.fifo same", 2)
    run("send jobs.fifo same --group g")
    run("send jobs.fifo same --group g")
    run("send jobs.fifo --file - --group g", stdin="1\n1\n")
    assert [message.body for message in queue.peek()] == ["same", "same", "1", "1"]


def test_a_files_lines_are_sent_as_written_or_not_at_all(run, jobs):
    Path("bad").write_text('{"a": 1}\n\n{"a": \n')
    assert "line 3" in run.error("send jobs --file bad")
    Path("good").write_bytes(b'\xef\xbb\xbf{"total":  1.50}\r\n\r\n[2]')
    run("send jobs --file good")
    assert [message.body for message in jobs.peek()] == ['{"total":  1.50}', "[2]"]


@pytest.mark.parametrize("option", ["--from-line 2", "--parallel 2"])
def test_lines_are_not_sent_as_one_body_with_an_option_that_is_for_a_file(run, jobs, option):
    assert "--file" in run.error(f"send jobs {option}", 2, stdin="1\n2\n")
    assert jobs.counts() == (0, 0, 0)


def test_receive_leases_no_more_than_it_prints_and_deletes_only_if_told(run, jobs):
    jobs.send_many(map(str, range(15)))
    assert len(run.records("receive jobs -n 12")) == 12
    assert jobs.counts() == (3, 12, 0)
    assert [each["body"] for each in run.records("receive jobs -n 9 --delete")] == [
        "12",
        "13",
        "14",
    ]
    assert jobs.counts() == (0, 12, 0)


@pytest.mark.parametrize("left_out", [None, "ExtendedPayloadSize"])
def test_receive_does_not_delete_a_message_whose_payload_it_has_not_printed(run, jobs, left_out):
    jobs.send("small")
    payload = payloads.Upload(b"large")
    payload.put(upload := jobs.call("CreatePayloadUpload", **payload.members))
    attributes = {
        name: each for name, each in upload["MessageAttributes"].items() if name != left_out
    }
    jobs.call("SendMessage", MessageBody=upload["MessageBody"], MessageAttributes=attributes)
    assert "Kept 1 message with a large payload" in run("receive jobs -n 2 --delete").stderr
    (kept,) = jobs.peek()
    with kept.open() as payload:
        assert (payload.read(), kept.payload_size) == (b"large", 5)


def test_peek_shows_some_says_so_and_touches_nothing(run, jobs):
    jobs.send_many(map(str, range(11)))
    jobs.send("later", delay=60)
    assert "first 10" in run("peek jobs").stderr
    assert [each["receive_count"] for each in run.records("peek jobs --all")] == [0] * 12
    assert [each["body"] for each in run.records("peek jobs --state delayed")] == ["later"]


@pytest.mark.parametrize(
    "line", ["peek jobs", "peek jobs --full", "peek jobs --summary", "receive jobs", "show jobs"]
)
@pytest.mark.parametrize("options", ["", "--json"])
def test_control_characters_and_markup_are_shown_as_text(run, jobs, line, options):
    text = "[red]x\x9b2J\x7f\r\u202e\x85"
    jobs.tag({text: text})
    jobs.send(json.dumps({text: text}, ensure_ascii=False), attributes={"a": text, "b": b"\x1b"})
    printed = run(f"{line} {options}").output
    assert "[red]x" in printed
    assert printed.replace("\n", "").isprintable()


def test_cancel_goes_on_past_a_message_that_it_cannot_remove(run, jobs):
    held, waiting = jobs.send("held").id, jobs.send("waiting", delay=60).id
    jobs.receive()
    assert "1 of 2" in run.error(f"cancel jobs {held} {waiting} --yes")
    assert [message.id for message in jobs.peek()] == [held]
    run(f"cancel jobs {waiting} --yes", 3)


def test_each_commands_hint_leads_from_a_dead_letter_to_its_redrive(run, dead, client):
    def hint(result):
        return result.stderr.rpartition(": rowq ")[2]

    peek = hint(run("queues")).strip()
    assert "failed in orders" in run(peek).stdout
    assert run.json(f"{peek} --summary")["fields"] == {
        "(state)": {"available": 6},
        "(failed in)": {"orders": 6},
        "to.land": {"BR": 4, "DE": 2},
    }
    redrive = hint(run(f"{peek} --where to.land=BR")).strip()
    assert run(f"{redrive} --dry-run").stdout == "Would move 4 messages back. dead holds 6.\n"
    assert run(redrive).stdout == "Moved 4 messages back. dead holds 2.\n"
    assert (order_ids(client.queue("orders")), order_ids(dead)) == ([1, 2, 4, 5], [0, 3])


def test_where_matches_numbers_and_any_of_a_fields_values(run, dead):
    assert len(run.records("peek dead --where id=1 --where id=3")) == 2
    assert len(run.records("peek dead --where id=1 --where id=3 --where to.land=DE")) == 1


@pytest.mark.parametrize(
    "value", ["0.12345678901234567890", "1e400", "true", "null", '"NaN"', f'"1e{"9" * 30}"']
)
def test_where_finds_exactly_the_value_that_a_summary_shows(run, jobs, value):
    wanted = jobs.send(f'{{"n": {value}}}').id
    (shown,) = run.json("peek jobs --summary")["fields"]["n"]
    jobs.send('{"n": 0.12345678901234568}')
    assert [each["id"] for each in run.records(f"peek jobs --where n={shown}")] == [wanted]


def test_a_whole_body_is_indented_unless_it_is_nested_too_deep(run, jobs):
    brackets = json.dumps('"' + "[" * 99)
    assert f"\n    {brackets}\n" in run(f"peek jobs {jobs.send(f'[{brackets}]').id}").stdout
    deep = f'["{"]" * 200}",' + "[" * 200 + "0," * 1_000 + "0" + "]" * 201
    assert f"\n  {deep}\n" in run(f"peek jobs {jobs.send(deep).id}").stdout


def test_an_empty_filter_does_not_redrive_everything(run, dead):
    run("redrive dead --filter ''", 1)
    assert len(order_ids(dead)) == 6


def test_redrive_by_id_says_if_one_is_not_there(run, dead, client):
    first, second, *_ = (message.id for message in dead.peek())
    client.create_queue("other")
    assert run.json(f"redrive dead {first} --to other")["moved"] == 1
    assert "1 of the ids" in run.error(f"redrive dead {first} {second}", 3)


def test_a_redrive_can_be_left_running_and_stopped(run, dead, rowq_server):
    assert run.json("redrive dead --rate 1 --no-wait")["status"] == "running"
    assert "is stopping" in run("redrive dead --stop --no-wait").stdout
    rowq_server.advance(10)
    assert [task["status"] for task in run.json("redrive dead --status")] == ["cancelled"]
    run("redrive dead --stop", 3)


def test_the_list_of_redrives_does_not_deny_that_one_was_a_dry_run(run, dead):
    counted = run.json("redrive dead --dry-run")
    assert (counted["dry_run"], counted["selected"]) == (True, 6)
    (listed,) = run.json("redrive dead --status")
    assert listed.items() <= counted.items()


def test_a_redrive_that_cannot_work_says_what_to_do(run, dead):
    assert "are in dead" in run.error("redrive orders")
    dead.send("never failed")
    assert "--to" in run.error("redrive dead")
