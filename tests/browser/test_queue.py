import pytest
from playwright.sync_api import expect


@pytest.fixture
def jobs(client):
    return client.create_queue("jobs")


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb).click()


def test_send_cancel_pause_and_purge(page, visit, jobs):
    visit("jobs")
    expect(page.get_by_text("The queue is empty")).to_be_visible()
    page.keyboard.type("shello")
    page.get_by_label("Attributes").fill("kind=a=b")
    delay = page.get_by_role("textbox", name="Delay")
    delay.fill("soon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not a duration")
    delay.fill("10m")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("listitem")).to_contain_text("Delayed")
    assert [(each.body, each.attributes) for each in jobs.peek()] == [("hello", {"kind": "a=b"})]

    page.get_by_role("button", name="Cancel message").click()
    confirm(page, "Cancel message")
    expect(page.get_by_text("The queue is empty")).to_be_visible()
    assert list(jobs.peek()) == []

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert jobs.stats().paused

    jobs.send("kept by a stray Enter")
    page.get_by_role("button", name="Purge").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert jobs.counts().available == 1
    page.get_by_role("button", name="Purge").click()
    confirm(page, "Purge")
    expect(page.get_by_text("Purged jobs.")).to_be_visible()
    assert jobs.counts().available == 0


def test_a_fifo_queue_is_sent_to_by_group(page, visit, client):
    ledger = client.create_queue("ledger.fifo")
    visit(ledger.name)
    page.get_by_role("button", name="Send").click()
    for label, text in {"Body": "entry", "Group": "acme", "Deduplication id": "first"}.items():
        page.get_by_role("textbox", name=label).fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_role("listitem")).to_contain_text("group acme")
    assert [(each.body, each.deduplication_id) for each in ledger.peek()] == [("entry", "first")]


def test_settings_are_saved_and_a_shorter_retention_is_confirmed(page, visit, jobs):
    visit("jobs/settings")
    page.get_by_label("Retention").fill("1h")
    jobs.configure(VisibilityTimeout=120)
    page.keyboard.press("Enter")
    confirm(page, "Save")
    expect(page.get_by_label("Lease")).to_have_value("2m")
    assert jobs.attributes()["MessageRetentionPeriod"] == "3600"


def test_a_body_is_shown_without_being_changed(page, visit, jobs):
    shown = {
        '{"n":12345678901234567890,"n":1.10,"s":"a\\":,{","e":[ ]}': (
            '{\n  "n": 12345678901234567890,\n  "n": 1.10,\n  "s": "a\\":,{",\n  "e": []\n}'
        ),
        "invoice\u202efdp.exe\r\n": "invoice\\u{202e}fdp.exe\\r\n",
        '["' + "\\n" * 500_000 + '"]': '[\n  "' + "\\n" * 500_000 + '"\n]',
        "[" * 400_000 + "]" * 400_000: "[" * 400_000 + "]" * 400_000,
    }
    visit("jobs")
    for body, text in shown.items():
        message_id = jobs.send(body).id
        page.get_by_role("searchbox").fill(message_id)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=message_id)).to_be_visible()
        assert page.locator("pre").text_content() == text


def test_a_search_goes_on_past_empty_pages(page, visit, jobs):
    jobs.send_many(['{"n": 0}'] * 2_500)
    jobs.send('{"n": 1}')
    assert jobs.peek_page(filter={"body": {"n": [1]}}).messages == []
    visit("jobs")
    expect(page.get_by_text("First 50")).to_be_visible()
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("listitem")).to_have_count(100)
    page.keyboard.type("/n=1\n")
    expect(page.get_by_role("listitem")).to_contain_text(['{"n": 1}'])
    expect(page.get_by_text("1 message", exact=True)).to_be_visible()


def test_what_is_missing_or_out_of_reach_is_said(page, visit):
    visit("nowhere")
    expect(page.get_by_role("alert")).to_contain_text("The queue nowhere does not exist")
    page.get_by_role("link", name="All queues").click()
    expect(page.get_by_text("No queues yet")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_duplicate_is_not_reported_as_sent(page, visit, client):
    jobs = client.create_queue("jobs", DeduplicationWindowSeconds=300)
    first = jobs.send("hello", deduplication_id="same")
    visit("jobs")
    expect(page.get_by_role("listitem")).to_have_count(1)
    page.keyboard.type("sagain")
    page.get_by_label("Deduplication id").fill("same")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"duplicate of the message {first.id}")
