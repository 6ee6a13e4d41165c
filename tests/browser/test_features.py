"""Groups, cron jobs, webhooks and topics."""

import re

from playwright.sync_api import expect

from tests.browser.parts import (
    MAIL,
    REFUND,
    bodies,
    button,
    confirm,
    expect_marked,
    field,
    queue_names,
    tab,
)
from tests.rig.console_scene import failing_endpoint


def test_the_largest_group_is_first_and_can_be_paused_and_limited(page, visit, client):
    jobs = client.create_queue("jobs", GroupMaxInFlight=5)
    for group in ["small", "large", "large"]:
        jobs.send("x", group_id=group)
    visit("jobs/groups")
    expect(queue_names(page)).to_have_text(["large", "small"])
    button(page, "Pause large").click()
    expect(page.get_by_role("row", name="large Paused")).to_be_visible()
    button(page, "Limits of large").click()
    field(page, "Maximum in flight").fill("0")
    page.keyboard.press("Enter")
    expect_marked(page, "Maximum in flight", re.compile("from 1 to"))
    field(page, "Maximum in flight").fill("2")
    confirm(page, "Save")
    assert (jobs.group("large").paused, jobs.group("large").max_in_flight) == (True, 2)
    assert [each.group_id for each in jobs.receive(10)] == ["small"]


def test_a_cron_job_is_created_shows_its_next_time_and_is_paused_and_deleted(page, visit, jobs):
    visit("jobs/cron")
    button(page, "Create cron job").click()
    for label, text in {"Name": "yearly", "Message body": "go", "Schedule": "often"}.items():
        field(page, label).fill(text)
    page.keyboard.press("Enter")
    expect_marked(page, "Schedule", re.compile("."))
    field(page, "Schedule").fill("0 0 1 1 *")
    confirm(page, "Create")
    next_time = f"{jobs.cron.get('yearly').next_times[0]:%Y}-01-01T00:00:00.000Z"
    expect(page.get_by_role("row").locator("time")).to_have_attribute("datetime", next_time)
    button(page, "Pause yearly").click()
    expect(button(page, "Resume yearly")).to_be_visible()
    button(page, "Delete yearly").click()
    confirm(page, "Delete cron job")
    assert list(jobs.cron) == []


def test_a_failing_webhook_leads_from_the_first_page_to_its_last_error(page, visit, jobs):
    with failing_endpoint() as url:
        jobs.put_webhook(url)
        jobs.send("x")
        visit()
        page.get_by_role("row", name="Webhook failing").get_by_role("link").click()
        expect(page.get_by_text("The webhook responded with HTTP 503.")).to_be_visible()
    button(page, "Delete webhook").click()
    field(page, "To confirm, type jobs").fill("jobs")
    confirm(page, "Delete webhook")
    expect(page.get_by_text("This queue has no webhook")).to_be_visible()


def test_a_topic_is_created_subscribed_to_published_to_and_deleted(page, visit, client, jobs):
    refunds = client.create_queue("refunds")
    visit()
    tab(page, "Topics")
    button(page, "Create topic").click()
    field(page, "Name").fill("events")
    confirm(page, "Create")
    tab(page, "events")
    button(page, "Subscribe a queue").click()
    field(page, "Queue").fill("jobs")
    confirm(page, "Subscribe")
    button(page, "Subscribe a queue").click()
    field(page, "Queue").fill(refunds.url())
    field(page, "Filter policy").fill('{"kind": "refund"}')
    page.keyboard.press("Control+Enter")
    expect_marked(page, "Filter policy", re.compile("."))
    field(page, "Filter policy").fill('{"kind": ["refund"]}')
    page.get_by_label("The message body").check()
    confirm(page, "Subscribe")

    for body in (MAIL, REFUND):
        button(page, "Publish a test message").click()
        field(page, "Message body").fill(body)
        confirm(page, "Publish")
    branches = page.get_by_role("region", name="Where messages flow").get_by_role("listitem")
    expect(branches).to_contain_text(["Every messagejobs2 available", "refunds1 available"])
    assert (bodies(jobs), bodies(refunds)) == ([MAIL, REFUND], [REFUND])

    button(page, "Unsubscribe jobs").click()
    confirm(page, "Unsubscribe")
    expect(branches).to_have_count(1)
    button(page, "Delete topic").click()
    field(page, "To confirm, type events").fill("events")
    confirm(page, "Delete topic")
    expect(page.get_by_text("No topics yet")).to_be_visible()
