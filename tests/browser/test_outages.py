"""Whatever is stale or has failed says so, and recovers by itself."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.browser.parts import button, dialog, field, held, listed, queue_names, tab, tray
from tests.rig.console import command

UNAVAILABLE = {"status": 503, "json": {"kind": "Unavailable", "text": "The storage failed."}}


@pytest.mark.parametrize("through", ["the server", "rowq console"])
def test_a_hang_shows_on_a_scrolled_list_and_a_click_during_it_recovers(
    page, server, endpoint, client, through
):
    for number in range(40):
        client.create_queue(f"queue-{number:02}")
    client.queue("queue-39").send("waiting")
    with ExitStack() as running:
        link = f"{endpoint}/console/"
        if through == "rowq console":
            link = running.enter_context(command("console", "--endpoint-url", endpoint))()
        page.goto(link)
        expect(queue_names(page)).to_have_count(40)
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        last = page.get_by_role("link", name="queue-39")
        last.scroll_into_view_if_needed()
        with server.hanging():
            expect(page.get_by_text("may be out of date")).to_be_in_viewport()
            expect(page.get_by_text("Live", exact=True)).to_have_count(0)
            last.click()
            expect(page.get_by_text("Loading the queue")).to_be_visible()
        expect(listed(page)).to_contain_text("waiting")
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        page.close()


def test_a_hang_is_reported_within_five_seconds_of_the_pages_clock(page, visit, jobs):
    page.clock.install(time=0)
    page.clock.pause_at(3_600)
    visit("jobs")
    held(page, "Tasks")
    page.clock.run_for(5_000)
    expect(page.get_by_text("The service is not responding.")).to_be_visible()


def test_a_page_that_was_opened_during_an_outage_loads_afterwards(page, visit, jobs):
    jobs.send("waiting")
    visit()
    page.context.set_offline(True)
    page.get_by_role("link", name="jobs").click()
    expect(page.get_by_role("alert")).to_contain_text("Cannot load the queue")
    page.context.set_offline(False)
    expect(listed(page)).to_contain_text("waiting")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_count_that_fails_alone_is_marked_as_old(page, visit, jobs):
    visit("jobs")
    page.route("**/api/Count", lambda route: route.fulfill(**UNAVAILABLE))
    expect(page.get_by_role("alert")).to_contain_text("Trying again. What is shown is from")


def test_a_queue_that_is_deleted_says_so_until_it_exists(page, visit, client):
    visit("later")
    expect(page.get_by_role("alert")).to_contain_text("The queue later does not exist")
    later = client.create_queue("later")
    expect(page.get_by_text("The queue is empty")).to_be_visible()
    later.delete()
    expect(page.get_by_role("alert")).to_contain_text("The queue later does not exist")
    expect(button(page, "Send")).to_have_count(0)


def test_back_during_a_slow_purge_shows_that_it_goes_on_and_how_it_ends(page, visit, jobs):
    visit()
    page.get_by_role("link", name="jobs").click()
    next_purge = held(page, "Purge")
    button(page, "Purge").click()
    field(page, "To confirm, type jobs").fill("jobs")
    button(dialog(page), "Purge").click()
    expect(button(dialog(page), "Purge")).to_have_attribute("aria-busy", "true")
    page.go_back()
    expect(tray(page)).to_contain_text("Purging jobs…")
    next_purge().fulfill(**UNAVAILABLE)
    expect(tray(page)).to_contain_text("Purging jobs failed. The storage failed.")
    page.reload()
    expect(tray(page)).to_contain_text("Purging jobs failed.")


def test_a_send_that_gets_no_answer_is_not_called_failed_and_keeps_its_text(page, visit, jobs):
    visit("jobs")
    next_send = held(page, "Send")
    page.keyboard.press("s")
    field(page, "Message body").fill("precious")
    page.keyboard.press("Control+Enter")
    page.keyboard.press("Escape")
    next_send().abort()
    expect(tray(page)).to_contain_text("It may still have taken effect")
    page.keyboard.press("s")
    expect(field(page, "Message body")).to_have_value("precious")
    page.keyboard.press("Escape")
    tab(page, "Activity")
    expect(page.get_by_role("main")).to_contain_text("Sending to jobs got no answer.")
