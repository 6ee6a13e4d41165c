import json

import pytest

from rowq_cli.setting_options import OPTIONS
from rowq_cli.settings import as_written
from tests.rig.console import fail


def bodies(page, search="", **fields):
    found = page.call("Peek", queue="jobs", selection={"search": search}, **fields)
    return sorted(each["preview"] for each in found["messages"])


def settings(page):
    return page.call("Details", queue="jobs")["settings"]


def configure(page, confirmed=False, **changes):
    changes = {name.replace("_", "-"): text for name, text in changes.items()}
    return page.call("Configure", queue="jobs", changes=changes, confirmed=confirmed)[
        "consequences"
    ]


def test_what_is_sent_is_shown_whole_and_is_not_leased(page, jobs, rowq_server):
    attributes = [{"name": "a", "type": "Binary", "value": "AAE="}]
    sent = page.call("Send", queue="jobs", body="é\r\n", attributes=attributes, delay="2m")
    now_ms = rowq_server.clock.now_ms()
    message = page.call("Message", queue="jobs", id=sent["id"])["message"]
    assert (message["body"], message["state"], message["receive_count"]) == ("é\r\n", "DELAYED", 0)
    assert (message["date_ms"], message["due_ms"]) == (now_ms, now_ms + 120_000)
    assert message["attributes"] == [attributes[0] | {"bytes": 2}]
    assert bodies(page, state="AVAILABLE") == []


def test_search_takes_text_an_id_a_field_or_a_filter(page, jobs):
    number, text, other = '{"a": {"n": 7}}', '{"a": {"n": "7"}}', "a timeout"
    jobs.send_many([number, text])
    other_id = jobs.send(other).id
    assert bodies(page, "a.n = 7") == [text, number]
    assert bodies(page, '"{"n": 7"') == [number]
    for search in ("TIME", '"a time"', '{"body": [{"suffix": "out"}]}', f" {other_id.upper()} "):
        assert bodies(page, search) == [other]
    page.call("Cancel", queue="jobs", id=other_id)
    assert bodies(page, other_id) == []


@pytest.mark.parametrize("kind", ["REDRIVE", "MOVE", "CANCEL"])
@pytest.mark.parametrize("which", [[], {"search": "{}"}, {"search": "{"}])
def test_an_empty_choice_is_never_taken_for_everything(page, rowq_client, kind, which):
    _, dead = fail(rowq_client, "jobs", ["a"])
    page.refusal("StartTask", queue=dead.name, kind=kind, which=which, to="jobs", dry_run=False)
    assert dead.counts().available == 1


def test_a_redriven_message_still_shows_its_earlier_failures(page, rowq_client):
    jobs, dead = fail(rowq_client, "jobs", ["a"], error="KeyError")
    dead.redrive().wait()
    events = page.call("Message", queue="jobs", id=next(jobs.peek()).id)["events"]
    assert [each["type"] for each in events] == ["FAILED", "SENT"]


def test_only_the_settings_that_were_edited_change(page, rowq_client):
    jobs, _ = fail(rowq_client, "jobs", [])
    before = settings(page)
    changes = {"lease": "1h30m", "backoff": "5s,10m,3", "max-receives": "7"}
    assert configure(page, **changes) == []
    assert settings(page) == before | changes
    assert json.loads(jobs.attributes()["RedrivePolicy"])["maxReceiveCount"] == 7


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
def test_every_setting_is_offered_and_can_be_emptied(page, rowq_client, name):
    queue = rowq_client.create_queue(
        name, VisibilityTimeout=99, RateLimit={"limit": 1, "periodSeconds": 1}
    )
    sections = page.call("Details", queue=name)["sections"]
    offered = {each["name"] for section in sections for each in section["fields"]}
    applying = {key for key, each in OPTIONS.items() if each.setting.applies_to(fifo=queue.is_fifo)}
    assert offered == applying | {"dead-letter-queue", "max-receives"}

    page.call("Configure", queue=name, changes=dict.fromkeys(offered, ""))
    fresh = rowq_client.create_queue(f"fresh-{name}")
    assert as_written(queue.attributes()) == as_written(fresh.attributes())


@pytest.mark.parametrize(
    ("changes", "consequence"),
    [
        ({"retention": "1h"}, "Up to 1 of its 1 message will go at once."),
        ({"retention": "3h"}, "None of its 1 message is that old now."),
        ({"idle_expiry": "1d"}, "It holds 1 message now."),
        ({"archive": ""}, "Erase the archive of jobs?"),
        ({"dead_letter_queue": "misspelt"}, "does not exist, and will be created."),
    ],
)
def test_a_risky_setting_is_saved_only_when_confirmed(
    page, jobs, rowq_server, changes, consequence
):
    jobs.configure(ArchiveSeconds=60)
    jobs.send("x")
    rowq_server.advance(7_200)
    before = settings(page)
    (said,) = configure(page, **changes)
    assert said.endswith(consequence)
    assert settings(page) == before
    assert configure(page, confirmed=True, **changes) == []
    assert settings(page) != before


def test_removing_the_last_group_limit_asks_first_because_it_resumes_paused_groups(page, jobs):
    jobs.configure(GroupMaxInFlight=2)
    jobs.send("x", group_id="acme")
    jobs.set_group_limits("acme", paused=True)
    assert configure(page, group_max_in_flight="", group_rate_limit="5/s") == []
    (said,) = configure(page, group_rate_limit="")
    assert "any paused group will deliver again" in said
    assert jobs.receive(wait=0) == []


def attribute(name, kind, value):
    return {"body": "x", "attributes": [{"name": name, "type": kind, "value": value}]}


TASK = {"kind": "MOVE", "which": {}, "dry_run": True}


@pytest.mark.parametrize(
    ("call", "fields", "field", "cause"),
    [
        ("Peek", {"selection": {"search": '{"kind": ["a"]}'}}, "search", "go under body"),
        ("Peek", {"selection": {}, "state": "LOST"}, None, "state"),
        ("Send", {"body": 7}, None, "body"),
        ("Send", {"body": "\ud83d"}, None, "request cannot be read"),
        ("Send", {"body": "\x00"}, "body", "invalid character"),
        ("Send", {"body": "x", "delay": "16m"}, "delay", "Must be from 0 to 900 seconds"),
        ("Send", {"body": "x", "group_id": "DelaySeconds x"}, "group_id", "It can only include"),
        ("Send", attribute("a", "Number", "seven"), "attributes", "The attribute 'a'"),
        ("Send", attribute("a", "Binary", "!"), "attributes", "not in base64"),
        ("StartTask", TASK, "to", "Name the queue"),
        ("StartTask", TASK | {"to": "jobs"}, "to", "must not be the source"),
        ("StartTask", TASK | {"to": "x", "rate": "501"}, "rate", "from 1 to 500"),
        ("CreateQueue", {"changes": {}}, "queue", "already exists"),
        ("Configure", {"changes": {"retention": "off"}}, "retention", "cannot be turned off"),
        ("Configure", {"changes": {"delay": "1h"}}, "delay", "maximum delay"),
        ("Configure", {"changes": {"rate-limit": "fast"}}, "rate-limit", "such as 14/s"),
        ("Configure", {"changes": {"Policy": "{}"}}, None, "no setting"),
        ("Configure", {"changes": {"max-receives": "3"}}, "max-receives", "needs a dead-letter"),
        ("Configure", {"changes": {"dead-letter-queue": "jobs"}}, "dead-letter-queue", "its own"),
    ],
)
def test_bad_input_is_refused_with_its_field_and_its_cause(page, jobs, call, fields, field, cause):
    answer = page.post(call, queue="jobs", **fields)
    assert (answer.status, answer.json.get("field")) == (400, field), answer.body
    assert cause in answer.json["text"]
