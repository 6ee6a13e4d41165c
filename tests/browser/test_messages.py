"""Searching, reading and following messages."""

import json
import re

from playwright.sync_api import expect

from tests.browser.parts import MARKUP, REFUND, button, listed, opened, paste, search
from tests.rig.console import fail

UNKNOWN_ID = "01a3185c-4c4a-7000-9cd3-884b478ed2c0"


def body(page):
    return page.get_by_role("group", name="Body")


def test_one_box_finds_text_fields_attributes_and_errors_and_says_what_it_missed(page, visit, jobs):
    jobs.send('{"n": "failed"}')
    jobs.receive()[0].release(60, error="KeyError: 'currency'")
    jobs.send('{"n": "tagged"}', attributes={"tenant": "acme"})
    jobs.send('{"n": "nested", "order": {"lines": [{"id": 1777}]}}')
    jobs.send('{"n": "worded", "note": "A Timeout occurred"}')
    visit("jobs")
    for text, found in [
        ("tenant=acme", "tagged"),
        ("id=1777", "nested"),
        ("timeout", "worded"),
        ("currency", "failed"),
        ("*timeout*", "worded"),
        ('{"body": {"n": ["nested"]}}', "nested"),
    ]:
        search(page, text)
        expect(listed(page)).to_have_text([re.compile(found)])

    search(page, "tenant=globex")
    expect(page.get_by_text("jobs has no message matching “tenant=globex”.")).to_be_visible()
    search(page, '{"body": [{"wildcard": "*Timeout*"}]}')
    expect(page.get_by_text("matches only bodies that are not JSON")).to_be_visible()
    search(page, '{"body": ')
    expect(page.get_by_role("alert")).to_contain_text("must be a whole filter")


def test_a_search_goes_on_past_empty_pages(page, visit, jobs):
    jobs.send_many(['{"n": 0}'] * 2_500)
    jobs.send('{"n": 1}')
    assert jobs.peek_page(filter={"body": {"n": [1]}}).messages == []
    visit("jobs")
    button(page, "Show more").click()
    expect(listed(page)).to_have_count(100)
    search(page, "n=1")
    expect(listed(page)).to_have_text([re.compile('"n": 1')])


def test_markup_stays_text_everywhere(page, visit, client, endpoint):
    _, dead = fail(client, "jobs", [REFUND], attributes={"why": MARKUP}, error=f"{MARKUP}\u202e")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    visit(dead.name)
    expect(opened(page).get_by_role("definition").last).to_have_text(MARKUP)
    assert body(page).text_content() == json.dumps(json.loads(REFUND), indent=2)
    expect(page.get_by_role("group", name="The error")).to_have_text(f"{MARKUP}\\u{{202e}}")
    expect(page.locator("main img, main script")).to_have_count(0)
    expect(page).to_have_title("jobs-dead · rowq")
    page.get_by_role("region", name="Causes").get_by_role("button").first.click()
    button(page, "Redrive all matches").click()
    expect(page.get_by_text(re.compile(r"with the cause “.*\\u\{202e\}”"))).to_have_count(2)
    assert "\u202e" not in page.locator("body").aria_snapshot()
    assert all(url.startswith(f"{endpoint}/console") for url in fetched)


def test_a_body_is_shown_unchanged_and_a_large_one_a_part_at_a_time(page, visit, jobs):
    mixed = "aжגد字😀 " * 65_000
    rows = [{"id": number, "tags": ["a"]} for number in range(30_000)]
    shown = {
        '{"n":12345678901234567890,"n":1.10,"s":"a\\":,{","e":[ ]}': (
            '{\n  "n": 12345678901234567890,\n  "n": 1.10,\n  "s": "a\\":,{",\n  "e": []\n}'
        ),
        "invoice\u202efdp.exe\r\n": "invoice\\u{202e}fdp.exe\\r\n",
        '["' + "\\n" * 500_000 + '"]': ('[\n  "' + "\\n" * 5_000)[:10_000],
        mixed: mixed[:8_750],  # The browser counts the emoji as two characters.
        json.dumps(rows): json.dumps(rows, indent=2)[:10_000],
    }
    visit("jobs")
    for sent, text in shown.items():
        message_id = jobs.send(sent).id
        search(page, message_id)
        expect(page.get_by_role("heading", name=message_id)).to_be_visible()
        assert body(page).text_content() == text
    button(page, "Show more").click()
    expect(page.get_by_text("Only the first 20,000 characters")).to_be_visible()


def test_a_large_binary_attribute_is_cut_and_gives_its_size(page, visit, jobs):
    jobs.send("x", attributes={"blob": bytes(100_000)})
    visit("jobs")
    value = opened(page).get_by_role("definition").last
    expect(value).to_contain_text("Binary, 100,000 bytes")
    assert len(value.text_content()) < 300


def test_a_pasted_id_is_followed_through_its_failures_and_its_redrive(page, visit, client):
    jobs, dead = fail(client, "jobs", ["job"], error="KeyError: 'BR'")
    original = next(dead.peek()).id
    elsewhere = client.create_queue("elsewhere")
    dead.redrive(to=elsewhere).wait()
    client.create_queue("unrelated")
    visit("unrelated/settings")
    paste(page, original.upper())
    expect(opened(page)).to_contain_text(f"It is now in elsewhere, as {next(elsewhere.peek()).id}.")
    steps = ["Sent", "Receive 1 failed.*KeyError: 'BR'", "jobs-dead", "Moved to elsewhere", "Now"]
    expect(opened(page).get_by_role("listitem")).to_have_text([*map(re.compile, steps)])
    button(page, "Open it there").click()
    expect(listed(page)).to_contain_text("job")

    visit(jobs.name)
    search(page, original)
    expect(opened(page)).to_contain_text("It is now in elsewhere")
    search(page, UNKNOWN_ID)
    expect(page.get_by_text(f"Looked for {UNKNOWN_ID} in 4 queues")).to_be_visible()


def test_a_uuid_in_a_body_can_be_found_even_if_it_looks_like_a_messages_id(page, visit, jobs):
    random_id = "9b2f6c1e-3d4a-4b5c-8d6e-7f8091a2b3c4"
    jobs.send_many([json.dumps({"order": each}) for each in (random_id, UNKNOWN_ID)])
    visit("jobs")
    search(page, random_id)
    expect(listed(page)).to_have_text([re.compile(random_id)])
    search(page, UNKNOWN_ID)
    button(page, "Search for it as text instead").click()
    expect(listed(page)).to_have_text([re.compile(UNKNOWN_ID)])


def test_a_fifo_dead_letter_is_not_said_to_be_sent_when_it_was_moved(page, visit, client):
    options = {"dead": "dead.fifo", "group_id": "g", "deduplication_id": "1"}
    _, dead = fail(client, "jobs.fifo", ["entry"], **options)
    letter = next(dead.peek())
    visit(dead.name)
    expect(listed(page)).to_contain_text("dead-lettered")
    steps = opened(page).get_by_role("listitem")
    sent, moved = steps.first, steps.filter(has_text="Moved to")
    times = [each.locator("time").get_attribute("datetime") for each in (sent, moved)]
    assert times[0] < times[1] == letter.sent_at.isoformat(timespec="milliseconds")[:23] + "Z"


def test_relative_times_keep_moving(page, visit, jobs):
    jobs.send("x")
    page.clock.install()
    visit("jobs")
    page.clock.fast_forward("05:00")
    expect(listed(page)).to_contain_text(re.compile("sent 5m"))


def test_in_a_narrow_window_x_selects_the_message_that_has_the_focus(page, visit, jobs):
    jobs.send_many(["a", "b", "c"])
    page.set_viewport_size({"width": 800, "height": 700})
    visit("jobs")
    expect(listed(page)).to_have_count(3)
    page.keyboard.type("jjjx")
    expect(listed(page).last.get_by_role("checkbox")).to_be_checked()
    expect(page.get_by_text("1 selected")).to_be_visible()


def test_on_a_phone_a_message_opens_in_view(page, visit, jobs):
    jobs.send_many([f"message {number}" for number in range(30)])
    page.set_viewport_size({"width": 360, "height": 700})
    visit("jobs")
    listed(page).filter(has_text="message 25").get_by_role("button").click()
    expect(body(page)).to_have_text("message 25")
    expect(body(page)).to_be_in_viewport()
    button(page, "← Messages").click()
    expect(listed(page).filter(has_text="message 25")).to_be_in_viewport()
