"""Sending, pausing, purging, deleting and configuring."""

import re

from playwright.sync_api import expect

from tests.browser.parts import (
    button,
    confirm,
    dialog,
    expect_marked,
    field,
    listed,
    opened,
    tab,
    tray,
)


def labels(page):
    return dialog(page).locator(".field label")


def test_a_send_marks_its_errors_takes_typed_attributes_and_can_be_followed(page, visit, jobs):
    visit("jobs")
    page.keyboard.press("s")
    expect(labels(page)).to_have_text(["Message body", "Message group ID", "Delivery delay"])
    page.keyboard.type("hello")
    for number, (name, kind, value) in enumerate(
        [("n", "Number", "7"), ("b", "Binary", "AAE=")], 1
    ):
        button(page, "Add an attribute").click()
        field(page, f"Attribute {number} name").fill(name)
        field(page, f"Attribute {number} type").select_option(kind)
        field(page, f"Attribute {number} value").fill(value)
    for delay, error in [("soon", "not a duration"), ("1h", "raise the queue's maximum delay")]:
        field(page, "Delivery delay").fill(delay)
        page.keyboard.press("Enter")
        expect_marked(page, "Delivery delay", re.compile(error))
    field(page, "Delivery delay").fill("10m")
    confirm(page, "Send")
    expect(listed(page)).to_contain_text(re.compile(r"Delayed\s*due in (9m|10m)"))
    assert [(each.body, each.attributes) for each in jobs.peek()] == [
        ("hello", {"n": 7, "b": b"\x00\x01"})
    ]
    tab(page, "Activity")
    page.get_by_role("link", name="Follow it").click()
    expect(opened(page)).to_contain_text("It is now in jobs.")


def test_a_fifo_queue_offers_its_own_fields_and_a_duplicate_is_not_called_sent(page, visit, client):
    ledger = client.create_queue("ledger.fifo")
    first = ledger.send("entry", group_id="acme", deduplication_id="same")
    visit(ledger.name)
    button(page, "Send").click()
    expect(labels(page)).to_have_text(
        ["Message body", "Message group ID", "Message deduplication ID"]
    )
    field(page, "Message body").fill("again")
    field(page, "Message deduplication ID").fill("same")
    page.keyboard.press("Enter")
    expect_marked(page, "Message group ID", "This is required.")
    page.keyboard.type("acme\n")
    expect_marked(page, "Message deduplication ID", re.compile(f"Not sent.*{first.id}"))
    expect(tray(page)).not_to_contain_text("Sent")


def test_what_is_typed_survives_escape_another_tab_and_a_reload(page, visit, jobs):
    visit("jobs")
    button(page, "Send").click()
    field(page, "Message body").fill("a long message")
    page.keyboard.press("Escape")
    page.get_by_role("searchbox").fill("half a sear")
    tab(page, "Settings")
    field(page, "Visibility timeout").fill("5m")
    tab(page, "Messages")
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("half a sear")
    tab(page, "Settings")
    expect(field(page, "Visibility timeout")).to_have_value("5m")
    button(page, "Send").click()
    expect(field(page, "Message body")).to_have_value("a long message")


def test_a_double_click_on_pause_pauses(page, visit, jobs):
    visit("jobs")
    button(page, "Pause").click()
    # The second click of a slow double click lands after the button has changed.
    button(page, "Resume").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    tab(page, "Activity")
    expect(page.get_by_role("main").get_by_role("listitem")).to_contain_text(["Paused jobs."])
    expect(page.get_by_role("main")).not_to_contain_text("Resum")
    assert jobs.stats().paused


def test_whatever_deletes_says_how_many_and_is_not_done_by_a_stray_enter(page, visit, client, jobs):
    jobs.send_many(["a", "b", "c"])
    visit("jobs")
    button(page, "Delete message").click()
    page.keyboard.press("Enter")
    expect(dialog(page)).to_have_count(0)
    button(page, "Delete message").click()
    confirm(page, "Delete message")
    expect(listed(page)).to_have_count(2)

    button(page, "Purge").click()
    expect(dialog(page)).to_contain_text("2 messages will be deleted for good")
    page.keyboard.press("Enter")
    field(page, "To confirm, type jobs").fill("jobs")
    assert jobs.counts().available == 2
    confirm(page, "Purge")
    expect(page.get_by_text("The queue is empty")).to_be_visible()

    button(page, "Delete queue").click()
    expect(field(page, "To confirm, type jobs")).to_have_value("")
    field(page, "To confirm, type jobs").fill("jobs")
    confirm(page, "Delete queue")
    expect(page.get_by_text("No queues yet")).to_be_visible()
    assert list(client.queues()) == []


def test_settings_mark_errors_take_an_arn_and_change_only_what_was_edited(
    page, visit, client, jobs
):
    dead = client.create_queue("dead")
    jobs.configure(DelaySeconds=5)
    visit("jobs/settings")
    field(page, "Visibility timeout").fill("13h")
    page.keyboard.press("Enter")
    expect_marked(page, "Visibility timeout", "Must be from 0s to 12h.")

    field(page, "Visibility timeout").fill("1h")
    field(page, "Delivery delay").fill("")
    field(page, "Rate limit").fill("14/s")
    field(page, "Dead-letter queue").fill(dead.attributes()["QueueArn"])
    jobs.configure(MaximumMessageSize=2048)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Rate limit: 14/s")).to_be_visible()
    expect(field(page, "Maximum message size")).to_have_value("2048")
    expect(field(page, "Dead-letter queue")).to_have_value("dead")
    assert jobs.attributes().items() >= {"VisibilityTimeout": "3600", "DelaySeconds": "0"}.items()


def test_an_idle_expiry_and_a_shorter_retention_are_confirmed_first(page, visit, jobs):
    jobs.send_many(["a", "b"])
    visit("jobs/settings")
    field(page, "Message retention period").fill("1h")
    field(page, "Idle expiry").fill("1d")
    page.keyboard.press("Enter")
    expect(dialog(page)).to_contain_text("unused for 1d. It holds 2 messages now.")
    expect(dialog(page)).to_contain_text("older than 1h will be deleted for good")
    assert "IdleExpirySeconds" not in jobs.attributes()
    confirm(page, "Save")
    assert jobs.attributes()["IdleExpirySeconds"] == "86400"
