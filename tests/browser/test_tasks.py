"""Redriving, moving, deleting and replaying."""

import json
import re

from playwright.sync_api import expect

from tests.browser.parts import (
    MAIL,
    REFUND,
    bodies,
    button,
    confirm,
    dialog,
    expect_marked,
    field,
    listed,
    opened,
    search,
    select,
    tab,
    tray,
)
from tests.rig.console import fail


def test_dead_letters_are_grouped_by_cause_and_one_cause_is_redriven(page, visit, client):
    fail(client, "jobs", [MAIL] * 3, error="KeyError: 'BR'")
    client.queue("jobs-dead").send("silent")
    jobs, dead = fail(client, "jobs", [REFUND] * 2, error="ValueError: too much")
    visit(dead.name)
    causes = page.get_by_role("region", name="Causes").get_by_role("listitem")
    expect(causes).to_contain_text(["3KeyError: 'BR'", "2ValueError", "1No recorded failure"])
    causes.last.get_by_role("button").first.click()
    expect(listed(page)).to_have_text([re.compile("silent")])

    button(page, "Redrive ValueError: too much").click()
    confirm(page, "Redrive 2 messages")
    expect(tray(page)).to_contain_text("Redrove 2 messages from jobs-dead.")
    expect(causes).to_have_count(2)
    assert bodies(jobs) == [REFUND] * 2
    tab(page, "Activity")
    expect(page.get_by_text("Started to redrive 2 messages of jobs-dead.")).to_be_visible()


def test_a_redrive_by_keyboard_alone(page, visit, client):
    jobs, dead = fail(client, "jobs", [MAIL, REFUND, "third"])
    second = list(dead.peek())[1].body
    visit()
    page.keyboard.type("/dead\n")
    expect(listed(page)).to_have_count(3)
    page.keyboard.press("j")
    page.keyboard.press("ArrowDown")
    expect(listed(page).nth(1).get_by_role("button")).to_have_attribute("aria-current", "true")
    page.keyboard.press("x")
    expect(page.get_by_text("1 selected")).to_be_visible()
    page.keyboard.press("r")
    expect(button(page, "Redrive 1 message")).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(dialog(page)).to_have_count(0)
    expect(tray(page)).to_contain_text("Redrove 1 message")
    assert bodies(jobs) == [second]
    page.keyboard.press("q")
    expect(page.get_by_text("2 queues, counted")).to_be_visible()


def test_a_stray_is_moved_alone_and_no_other_message_goes_astray(page, visit, client):
    jobs, _ = fail(client, "jobs", [MAIL], dead="dead")
    other, dead = fail(client, "other", [REFUND], dead="dead")
    dead.send("a stray")
    visit("dead")
    button(page, "Redrive all").click()
    expect(dialog(page)).to_contain_text("Would leave 1 message sent here directly")
    confirm(page, "Redrive 2 messages")
    expect(tray(page)).to_contain_text("Redrove 2 messages")
    fail_again = other.receive()[0]
    fail_again.reject("again")

    button(tray(page), "Show the messages sent here directly").click()
    button(page, "Redrive all matches").click()
    page.get_by_label("Another queue").check()
    field(page, "Destination queue").fill("nowhere")
    page.keyboard.press("Enter")
    expect_marked(page, "Destination queue", "The queue nowhere does not exist.")
    field(page, "Destination queue").fill(jobs.url())
    page.keyboard.press("Enter")
    confirm(page, "Redrive 1 message")
    expect(tray(page)).to_contain_text("Redrove 1 message from dead to jobs.")
    assert (bodies(jobs), bodies(dead)) == (["a stray", MAIL], [REFUND])


def test_a_task_shows_on_any_page_whoever_started_it_and_whenever_it_ended(page, visit, client):
    jobs, dead = fail(client, "jobs", [MAIL] * 90)
    dead.redrive(ids=[dead.send("a stray").id]).wait()
    visit()
    expect(tray(page)).to_contain_text("Left 1 message sent here directly")
    button(tray(page), "Dismiss").click()

    dead.redrive(per_second=1)
    expect(tray(page)).to_contain_text("Redriving from jobs-dead")
    button(tray(page), "Stop").click()
    tab(page, "Activity")
    stopped = page.get_by_role("main").get_by_text("Stopped after")
    expect(stopped).to_be_visible()
    expect(stopped).to_contain_text(f"redriving {jobs.counts().available} message")
    expect(page.get_by_role("main")).to_contain_text("Left 1 message")


def test_a_filtered_redrive_is_counted_first_and_its_bar_counts_only_the_matches(
    page, visit, client
):
    _, dead = fail(client, "jobs", [MAIL] * 20 + [REFUND] * 45)
    visit(dead.name)
    search(page, "kind=refund")
    button(page, "Redrive all matches").click()
    field(page, "Messages a second").fill("1")
    confirm(page, "Redrive 45 messages")
    expect(page.get_by_role("progressbar")).to_have_attribute("max", "45")


def test_a_selection_survives_and_its_button_never_widens(page, visit, client):
    jobs, dead = fail(client, "jobs", ["first", "second", "third", "fourth"])
    visit(dead.name)
    select(page, "first")
    search(page, "second")
    select(page, "second")
    tab(page, "Topics")
    page.go_back()
    dead.redrive(filter={"body": ["third"]}).wait()
    expect(tray(page)).to_contain_text("Redrove 1 message")
    expect(page.get_by_text("2 selected (1 not listed)")).to_be_visible()

    button(page, "Redrive selected").click()
    expect(button(page, "Redrive 2 messages")).to_be_visible()
    dead.cancel(next(dead.peek(filter={"body": ["first"]})).id)
    confirm(page, "Redrive 2 messages")
    expect(tray(page)).to_contain_text("Skipped 1 that had gone")
    expect(button(page, "Redrive selected")).to_be_disabled()
    page.keyboard.press("r")
    expect(dialog(page)).to_have_count(0)
    assert (bodies(jobs), bodies(dead)) == (["second", "third"], ["fourth"])


def test_messages_of_a_live_queue_are_moved_and_deleted(page, visit, client, jobs):
    other = client.create_queue("other")
    jobs.send_many([MAIL, MAIL, REFUND, "kept"])
    visit("jobs")
    select(page, "refund")
    button(page, "Move selected").click()
    page.keyboard.type("other\n")
    confirm(page, "Move 1 message")
    expect(tray(page)).to_contain_text("Moved 1 message")
    expect(listed(page)).to_have_count(3)

    search(page, "mail")
    button(page, "Delete all matches").click()
    confirm(page, "Delete 2 messages")
    expect(tray(page)).to_contain_text("Deleted 2 messages from jobs.")
    assert (bodies(jobs), bodies(other)) == (["kept"], [REFUND])


def test_an_archive_is_browsed_and_replayed(page, visit, client):
    jobs = client.create_queue("jobs", ArchiveSeconds=3_600)
    jobs.send_many([MAIL, REFUND])
    jobs.delete_many(jobs.receive(10))
    visit("jobs/archive")
    expect(listed(page)).to_contain_text(["Processed", "Processed"])
    search(page, "kind=mail")
    expect(page.get_by_role("group", name="Body")).to_have_text(
        json.dumps({"kind": "mail"}, indent=2)
    )
    button(page, "Replay all matches").click()
    confirm(page, "Replay 1 message")
    expect(tray(page)).to_contain_text("Replayed 1 message from jobs.")
    assert bodies(jobs) == [MAIL]
    tab(page, "Messages")
    original = next(jobs.peek()).replay_of
    expect(opened(page)).to_contain_text(f"Sent as a copy of {original}")
    tab(page, original)
    expect(opened(page)).to_contain_text("Processed and deleted")


def test_a_replay_says_that_it_copies_dead_letters_and_how_to_leave_them_out(page, visit, client):
    jobs = client.create_queue("jobs", ArchiveSeconds=3_600)
    jobs.send("processed")
    jobs.delete_many(jobs.receive())
    jobs.configure(RedrivePolicy=fail(client, "other", [])[0].attributes()["RedrivePolicy"])
    jobs.send("failed")
    jobs.receive()[0].reject("no")
    visit("jobs/archive")
    button(page, "Replay this period").click()
    expect(button(page, "Replay 2 messages")).to_be_visible()
    advice = dialog(page).get_by_text("Dead letters, and messages that").inner_text()
    page.keyboard.press("Escape")
    search(page, re.search("{.*}", advice)[0])
    button(page, "Replay all matches").click()
    confirm(page, "Replay 1 message")
    expect(tray(page)).to_contain_text("Replayed 1 message")
    assert bodies(jobs) == ["processed"]


def test_closing_the_dialog_stops_its_dry_run(page, visit, client):
    def keep_running(route):
        route.fulfill(json=route.fetch().json() | {"done": False, "status": "RUNNING"})

    _, dead = fail(client, "jobs", [MAIL])
    page.route(re.compile("/api/(Start)?Task$"), keep_running)
    visit(dead.name)
    with page.expect_request("**/api/StartTask"):
        button(page, "Redrive all").click()
    expect(button(page, "Counting…")).to_be_disabled()
    with page.expect_request("**/api/StopTask"):
        page.keyboard.press("Escape")
    page.unroute_all(behavior="ignoreErrors")
