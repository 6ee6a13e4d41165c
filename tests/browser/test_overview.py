"""The first page: trouble first, sorting and filtering, and what its counts cost."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

import rowq
from rowq.engine import Engine, ManualClock, Outgoing, SystemClock
from rowq.store.sqlite import SqliteStore
from tests.browser.parts import button, confirm, expect_marked, field, paste, queue_names, search
from tests.rig.console import command, fail

# A headless browser's tabs are always visible.
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def record_calls(page):
    calls = []
    page.on("request", lambda request: calls.append(request.url.partition("/api/")[2]))
    return calls


def heading(page):
    return page.get_by_role("heading", level=1)


def test_among_300_queues_trouble_is_first_and_back_returns_to_the_same_place(page, visit, client):
    for number in range(296):
        client.create_queue(f"queue-{number:03}")
    client.queue("queue-200").send_many(["x"] * 7)
    client.create_queue("y-paused", Paused=True)
    limited = client.create_queue("x-limited", MaxInFlight=1, VisibilityTimeout=600)
    limited.send_many(["a", "b"])
    limited.receive()
    fail(client, "z", ["a", "b"])
    calls = record_calls(page)
    visit()
    expect(page.get_by_text("300 queues, counted")).to_be_visible()
    assert queue_names(page).all_inner_texts()[:4] == [
        "z-dead",
        "y-paused",
        "x-limited",
        "queue-000",
    ]
    assert set(calls) == {"", "Service", "Tasks", "Queues"}

    tile = page.get_by_role("button", name="Dead letters")
    expect(tile).to_contain_text("1 queue2 messages")
    tile.click()
    expect(queue_names(page)).to_have_text(["z-dead"])
    tile.click()
    button(page, "Available").click()
    expect(queue_names(page).first).to_have_text("queue-200")

    button(page, "Show more").click()
    far = page.get_by_role("link", name="queue-080")
    far.click()
    expect(heading(page)).to_have_text("queue-080")
    page.go_back()
    expect(far).to_be_in_viewport()


async def _send_an_hour_ago(folder):
    store = SqliteStore(folder)
    engine = Engine(store, clock=ManualClock(SystemClock().now_ms() - 3_600_000))
    for name, attributes in {"old": {}, "expiring": {"MessageRetentionPeriod": "4200"}}.items():
        await engine.create_queue(name, attributes, {})
        await engine.send(name, [Outgoing("x")], sender_id="test")
    await store.close()


def test_old_expiring_and_growing_backlogs_need_attention(page, tmp_path):
    with ThreadPoolExecutor(1) as thread:  # Playwright occupies this thread's event loop.
        thread.submit(asyncio.run, _send_an_hour_ago(tmp_path)).result()
    with command("serve", "--data", str(tmp_path), "--port", "0") as printed:
        client = rowq.connect(endpoint := printed())
        growing = client.create_queue("growing")
        page.goto(f"{endpoint}/console/")
        expect(page.get_by_role("row", name="old Waiting for 1h")).to_be_visible()
        expect(page.get_by_role("row", name="expiring Oldest expires in")).to_be_visible()
        growing.send_many(["x"] * 50)
        expect(page.get_by_role("row", name="growing Grew by 50 in")).to_be_visible()
        page.close()


def test_enter_opens_the_queue_that_was_named_and_no_other(page, visit, client):
    for name in ("archive-orders", "orders", "orders-2"):
        client.create_queue(name)
    visit()
    search(page, "order")
    expect(queue_names(page)).to_have_count(3)
    search(page, "nothing")
    expect(
        page.get_by_text("Looked at 3 queues for a name that contains “nothing”.")
    ).to_be_visible()
    search(page, "orders")
    expect(heading(page)).to_have_text("orders")


def test_a_url_or_an_arn_can_be_typed_or_pasted(page, visit, client, jobs):
    other = client.create_queue("other.fifo")
    visit()
    search(page, jobs.url())
    expect(heading(page)).to_have_text("jobs")
    paste(page, f' "{other.attributes()["QueueArn"]}"\n')
    expect(heading(page)).to_have_text("other.fifo")
    page.keyboard.press("q")
    expect(queue_names(page)).to_have_text(["jobs", "other.fifo"])


def test_the_empty_page_names_this_server_and_can_create_a_queue(page, visit, client, endpoint):
    visit()
    expect(page.get_by_text(f"rowq create jobs --endpoint-url {endpoint}")).to_be_visible()
    button(page, "Create queue").click()
    page.keyboard.type("my jobs\n")
    expect_marked(page, "Name", re.compile("letters, digits"))
    field(page, "Name").fill("ledger")
    page.get_by_label("FIFO").check()
    field(page, "Visibility timeout").fill("2m")
    field(page, "Dead-letter queue").fill("ledger-dead")
    confirm(page, "Create")
    expect(heading(page)).to_have_text("ledger.fifo")
    assert client.queue("ledger.fifo").attributes()["VisibilityTimeout"] == "120"
    assert [each.name for each in client.queue("ledger-dead.fifo").sources()] == ["ledger.fifo"]


def test_a_hidden_tab_reads_nothing_and_catches_up_when_it_is_shown(page, visit, jobs):
    page.clock.install()
    visit()
    available = page.locator("td[data-label=Available]")
    expect(available).to_have_text("0")
    page.evaluate(SET_HIDDEN, True)
    # A call that the page had begun is answered before this one.
    page.evaluate("fetch('icon.svg').then(() => {})")
    calls = record_calls(page)
    jobs.send("x")
    page.clock.run_for("05:00")
    page.evaluate("fetch('icon.svg').then(() => {})")
    assert calls == [""]

    page.evaluate(SET_HIDDEN, False)
    expect(available).to_have_text("1")
