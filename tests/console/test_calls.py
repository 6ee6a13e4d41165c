import json

import pytest

from tests.rig.console import fail


def bodies(page, **fields):
    return sorted(each["body"] for each in page.call("Peek", **fields)["messages"])


def settings(page):
    return {each["name"]: each["value"] for each in page.call("Settings", queue="jobs")["fields"]}


def test_a_queue_that_is_gone_does_not_spoil_the_counts_of_the_others(page, rowq_client):
    fail(rowq_client, "jobs", ["a"])
    gone, dead = page.call("Count", queues=["gone", "jobs-dead"], with_sources=["jobs-dead"])
    assert gone["error"]["kind"] == "QueueNotFound"
    assert (dead["available"], dead["sources"]) == (1, ["jobs"])


def test_what_is_sent_is_shown_whole_and_is_not_leased(page, jobs, rowq_server):
    sent = page.call("Send", queue="jobs", body="é\r\n", attributes={"a": "b"}, delay="2m")
    now_ms = rowq_server.clock.now_ms()
    assert page.call("Peek", queue="jobs", state="DELAYED")["messages"] == [
        {
            "id": sent["id"],
            "body": "é\r\n",
            "state": "DELAYED",
            "receive_count": 0,
            "sent_ms": now_ms,
            "due_ms": now_ms + 120_000,
            "source": None,
            "group_id": None,
            "deduplication_id": None,
            "payload_bytes": None,
            "failures": [],
            "attributes": [{"name": "a", "type": "String", "value": "b"}],
        }
    ]
    assert bodies(page, queue="jobs", state="AVAILABLE") == []


def test_search_takes_an_id_a_field_or_a_filter(page, jobs):
    number, text, other = '{"a": {"n": 7}}', '{"a": {"n": "7"}}', "a timeout"
    jobs.send_many([number, text])
    other_id = jobs.send(other).id
    assert bodies(page, queue="jobs", search="a.n = 7") == [text, number]
    assert bodies(page, queue="jobs", search='{"body": [{"suffix": "out"}]}') == [other]
    assert bodies(page, queue="jobs", search=f" {other_id.upper()} ") == [other]
    page.call("Cancel", queue="jobs", id=other_id)
    assert bodies(page, queue="jobs", search=other_id) == []


def test_a_redrive_can_be_found_followed_and_stopped(page, rowq_client, rowq_server):
    jobs, dead = fail(rowq_client, "jobs", list("abcdefgh"))
    task = {"queue": dead.name}
    assert page.call("Progress", **task) is None
    started = page.call("Redrive", per_second=1, **task)
    assert page.call("Progress", **task) == started
    rowq_server.advance(2)
    page.call("StopRedrive", started_ms=started["started_ms"], **task)
    rowq_server.advance(10)
    ended = page.call("Progress", started_ms=started["started_ms"], **task)
    assert ended["status"] == "CANCELLED"
    assert 0 < ended["moved"] == jobs.counts().available < 8


def test_a_redrive_of_no_ids_is_not_one_of_everything(page, rowq_client):
    _, dead = fail(rowq_client, "jobs", ["a"])
    page.post("Redrive", queue=dead.name, ids=[])
    assert dead.counts().available == 1


def test_only_the_settings_that_were_edited_change(page, rowq_client):
    jobs, _ = fail(rowq_client, "jobs", [])
    before = settings(page)
    changes = {"lease": "1h30m", "backoff": "5s,10m,3", "max-receives": "7"}
    page.call("Configure", queue="jobs", changes=changes)
    assert settings(page) == before | changes
    assert json.loads(jobs.attributes()["RedrivePolicy"])["maxReceiveCount"] == 7

    page.call("Configure", queue="jobs", changes={"backoff": "", "dead-letter-queue": ""})
    assert not jobs.attributes().keys() & {"RetryBackoff", "RedrivePolicy"}


def test_a_shorter_retention_needs_confirming(page, jobs):
    shorter = {"queue": "jobs", "changes": {"retention": "1h"}}
    assert page.refusal("Configure", **shorter)[0] == "NeedsConfirming"
    assert settings(page)["retention"] == "4d"
    page.call("Configure", confirmed=True, **shorter)
    assert settings(page)["retention"] == "1h"


@pytest.mark.parametrize(
    ("call", "fields", "cause"),
    [
        ("Peek", {"search": "timeout"}, "Search by"),
        ("Peek", {"search": "{"}, "filter pattern is invalid"),
        ("Peek", {"state": "LOST"}, "state"),
        ("Send", {"body": 7}, "body"),
        ("Send", {"body": "x", "delay": "soon"}, "not a duration"),
        ("Send", {"body": "\ud83d"}, "request cannot be read"),
        ("Redrive", {"id": ["misspelt"]}, "unknown field"),
        ("Configure", {"changes": {"lease": "13h"}}, "lease"),
        ("Configure", {"changes": {"retention": ""}}, "retention"),
        ("Configure", {"changes": {"Policy": "{}"}}, "no setting"),
        ("Configure", {"changes": {"max-receives": "3"}}, "needs a dead-letter-queue"),
        ("Configure", {"changes": {"dead-letter-queue": "a", "max-receives": "0"}}, "not a count"),
    ],
)
def test_bad_input_is_refused_with_its_cause(page, jobs, call, fields, cause):
    kind, text = page.refusal(call, queue="jobs", **fields)
    assert kind == "InvalidRequest"
    assert cause in text


def test_a_queue_cannot_be_its_own_dead_letter_queue(page, jobs):
    _, text = page.refusal("Configure", queue="jobs", changes={"dead-letter-queue": "jobs"})
    assert "its own dead-letter queue" in text
    assert "RedrivePolicy" not in jobs.attributes()


def test_a_send_that_was_dropped_as_a_duplicate_says_so(page, rowq_client):
    rowq_client.create_queue("jobs.fifo", ContentBasedDeduplication=True)
    sends = [page.call("Send", queue="jobs.fifo", body="same", group_id="g") for _ in range(2)]
    assert [sent["duplicate"] for sent in sends] == [False, True]


def test_a_redrive_says_what_it_left(page, jobs, rowq_client):
    rowq_client.create_queue("dead").send("a stray")
    page.call("Configure", queue="jobs", changes={"dead-letter-queue": "dead"})
    started_ms = page.call("Redrive", queue="dead")["started_ms"]
    task = page.call("Progress", queue="dead", started_ms=started_ms)
    assert task["failure"].startswith("Left 1 message sent here directly")
