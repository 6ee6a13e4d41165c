import io
import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

import rowq
from rowq import Attribute, Outgoing
from rowq_cli.transfer import lines

ATTRIBUTES = {
    "text": Attribute("String", "café"),
    "digits": Attribute("String", "12"),
    "exact": Attribute("Number.price", "12345678901234567890.123456789"),
    "blob": Attribute("Binary.png", b"\x00\xff"),
}
FORMAT_1 = """\
{"rowq_export": 1, "queue": "jobs", "exported_at": "2027-01-02T09:00:00.000Z"}
{"id": "a", "body": "one", "attributes": {"n": {"type": "Number", "value": "2"}}, "state": "in_flight"}
{"body": "twö", "attributes": {"kind": "mail"}, "group_id": "acme"}
{"rowq_export_end": true, "messages": 2}
"""  # noqa: E501


@pytest.fixture
def jobs(client):
    return client.create_queue("jobs", PriorityLevels=3, MaximumDelaySeconds=timedelta(days=30))


@pytest.fixture
def copy(client):
    return client.create_queue("copy", PriorityLevels=3, MaximumDelaySeconds=timedelta(days=30))


def contents(queue):
    return [(each.body, each.typed_attributes, each.group_id) for each in queue.peek()]


def bodies(queue):
    return [message.body for message in queue.peek()]


def test_an_import_has_what_was_exported_and_the_queue_is_untouched(run, jobs, copy):
    jobs.send_many(map(str, range(25)))
    jobs.send("a\r\n\u2028\U0001f4a1", attributes=ATTRIBUTES, priority=2)
    scheduled = jobs.get(jobs.send("later", delay=timedelta(days=20)).id)
    before = run.records("peek jobs --all")
    copy.configure(DelaySeconds=60)
    run("export jobs file")
    assert run.json("import copy file")["messages"] == 27
    assert run.records("peek jobs --all") == before
    assert (contents(copy), copy.counts()) == (contents(jobs), (26, 0, 1))
    (later,) = copy.peek(state="DELAYED")
    # The server's clock stands still, and the command's does not.
    assert abs(later.due_at - scheduled.due_at) < timedelta(minutes=1)
    assert Path("file").stat().st_mode & 0o077 == 0


def test_a_message_in_flight_is_exported_and_arrives_available(run, jobs, copy):
    jobs.send("held")
    jobs.receive(lease=3600)
    exported = run("export jobs -")
    assert "In flight" in exported.stderr
    run("import copy -", stdin=exported.stdout)
    assert (jobs.counts(), copy.counts()) == ((0, 1, 0), (1, 0, 0))


def test_a_fifo_import_keeps_order_and_drops_nothing_as_a_duplicate(run, client):
    queue = client.create_queue("jobs.fifo", ContentBasedDeduplication=True)
    queue.send_many(Outgoing(str(n), group_id="ab"[n % 2]) for n in range(24))
    run("export jobs.fifo file")
    run("import jobs.fifo file")
    run("import jobs.fifo file")
    for offset, group in enumerate("ab"):
        found = [int(each.body) for each in queue.peek() if each.group_id == group]
        assert found == 3 * list(range(offset, 24, 2))


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
def test_side_by_side_every_message_arrives_once_and_fifo_groups_in_order(run, client, name):
    queue = client.create_queue(name)
    records = [{"body": str(n), "group_id": f"g{n % 5}"} for n in range(150)]
    run(f"import {name} - --parallel 3", stdin="\n".join(map(json.dumps, records)))
    found = [int(body) for body in bodies(queue)]
    assert sorted(found) == list(range(150))
    if queue.is_fifo:
        assert [n for n in found if n % 5 == 2] == list(range(2, 150, 5))


def test_a_message_that_is_met_twice_is_exported_once(run, jobs, monkeypatch):
    jobs.send("moved ahead")
    twice = 2 * list(jobs.peek())
    monkeypatch.setattr(rowq.Queue, "peek_page", lambda *_, **__: rowq.Page(twice, None))
    assert run.json("export jobs file")["messages"] == 1


def test_a_large_payload_travels_beside_the_file(run, jobs, copy):
    Path("big").write_bytes(payload := b"\x00\xff" * 1000)
    jobs.send("before")
    run("send jobs --payload big -a kind=scan")
    jobs.send("after")
    assert "named file" in run.error("export jobs -")
    run("export jobs file")
    run("import copy file")
    before, large, after = copy.peek()
    assert (before.body, large.attributes["kind"], after.body) == ("before", "scan", "after")
    assert run(f"peek copy {large.id} --raw").stdout_bytes == payload
    (saved,) = Path("file.payloads").iterdir()
    saved.write_text("damaged")
    assert "checksum" in run.error("import copy file")
    shutil.rmtree("file.payloads")
    assert "line 3" in run.error("import copy file")
    assert copy.counts() == (3, 0, 0)


def test_an_interrupted_export_replaces_nothing_and_cannot_be_imported(run, jobs, monkeypatch):
    jobs.send("one")
    found = list(jobs.peek())

    def interrupted(*_, token, **__):
        if token:
            raise KeyboardInterrupt
        return rowq.Page(found, "more")

    monkeypatch.setattr(rowq.Queue, "peek_page", interrupted)
    Path("file").write_text("yesterday's")
    assert "--yes" in run.error("export jobs file", 2)
    run("export jobs file --yes", 130)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("file", "yesterday's")]
    partial = run("export jobs -", 130).stdout
    for text in (partial, partial + FORMAT_1):
        assert "cut short" in run.error("import jobs -", stdin=text)
    assert jobs.counts() == (1, 0, 0)


@pytest.mark.parametrize(
    "saved",
    [
        FORMAT_1.encode(),
        FORMAT_1.encode("utf-8-sig"),
        FORMAT_1.replace("\n", "\r\n").encode(),
        FORMAT_1.replace("\n", " \n\n\t\n").encode(),
        FORMAT_1.rstrip().encode(),
    ],
)
def test_format_1_reads_the_same_however_it_was_saved(run, jobs, saved):
    Path("file").write_bytes(saved)
    run("import jobs file")
    assert sorted(contents(jobs)) == [
        ("one", {"n": ("Number", "2")}, None),
        ("twö", {"kind": ("String", "mail")}, "acme"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"rowq_export": 2}', "Upgrade rowq"),
        (b'{"body": "x",}', "not one whole JSON value"),
        (b"[", "jq -c"),
        (b'{"body": "caf\xe9"}', "not UTF-8"),
        (b'{"order": 1}', "rowq send --file"),
        (b'{"body": "x", "grup_id": "a"}', "grup_id"),
        (b'{"body": ""}', "empty"),
        (b'{"body": "\\u001b"}', "#x1B"),
        (b'{"body": "x", "attributes": {"a": ""}}', "non-empty"),
        (b'{"body": "x", "attributes": {"a": {"type": "Binary", "value": "?"}}}', "base64"),
        (b'{"body": "x", "attributes": {"rowq.priority": 5}}', "PriorityLevels"),
        (b'{"body": "x", "due_at": "2030-01-01T09:00:00"}', "timezone"),
        (b'{"body": "x", "due_at": "2999-01-01T09:00:00Z"}', "--max-delay"),
        pytest.param(b"1" * (lines.MAX_LINE_CHARACTERS + 1), "characters long", id="long"),
    ],
)
def test_a_bad_line_is_reported_by_number_before_anything_is_sent(run, jobs, line, cause):
    Path("file").write_bytes(b'{"body": "good"}\n' * 20 + b"\n" + line)
    error = run.error("import jobs file")
    assert "file, line 22: " in error
    assert cause in error
    assert jobs.counts() == (0, 0, 0)


def test_an_import_that_breaks_off_says_where_to_go_on(run, jobs, client, monkeypatch):
    Path("file").write_text("".join(f"{json.dumps({'body': str(n)})}\n\n" for n in range(25)))
    call, batches = client.transport.call, []

    def failing(action, members):
        batches.extend([members] * (action == "SendMessageBatch"))
        if action == "SendMessageBatch" and len(batches) == 2:
            raise rowq.Unavailable("The network is down.")
        return call(action, members)

    monkeypatch.setattr(client.transport, "call", failing)
    assert "--from-line 20." in run.error("import jobs file", 5)
    run("import jobs file --from-line 20")
    assert bodies(jobs) == [str(n) for n in range(25)]


def test_a_pipe_can_be_read_twice():
    pipe = io.BytesIO(b"\xef\xbb\xbf1\n2\n")
    pipe.seekable = lambda: False
    with lines.lines_of(pipe) as found:
        assert list(found) == list(found) == [(1, "1"), (2, "2")]
