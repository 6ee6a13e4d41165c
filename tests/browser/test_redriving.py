import json

from playwright.sync_api import expect

from tests.rig.console import fail

MARKUP = "<img src=x onerror=document.title='ran'></pre><script>document.title='ran'</script>"
REFUND = json.dumps({"kind": "refund", "note": MARKUP})
MAIL = json.dumps({"kind": "mail"})


def bodies(queue):
    return sorted(message.body for message in queue.peek())


def test_from_a_dead_letter_with_markup_to_its_redrive(page, visit, client, endpoint):
    jobs, dead = fail(client, "jobs", [MAIL, REFUND, MARKUP], attributes={"why": MARKUP})
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    visit()
    page.get_by_role("row").filter(has_text="Dead letters").get_by_role("link").click()

    letter = page.get_by_role("listitem").filter(has_text="refund")
    expect(letter).to_contain_text("Failed in jobs")
    letter.get_by_role("button").click()
    assert page.locator("pre").text_content() == json.dumps(json.loads(REFUND), indent=2)
    expect(page.get_by_role("definition").last).to_have_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)
    letter.get_by_role("checkbox").check()
    page.get_by_role("button", name="Redrive 1 picked").click()
    page.get_by_role("dialog").get_by_role("button", name="Redrive").click()

    expect(page.get_by_text("Redrove 1 message.")).to_be_visible()
    expect(page.get_by_role("listitem")).to_have_count(2)
    assert (bodies(jobs), bodies(dead)) == ([REFUND], [MARKUP, MAIL])
    assert page.title() == "jobs-dead · rowq"
    assert all(url.startswith(f"{endpoint}/console") for url in fetched)


def test_the_same_by_keyboard_alone(page, visit, client):
    jobs, dead = fail(client, "jobs", [MAIL, REFUND, MARKUP])
    second = list(dead.peek())[1].body
    visit()
    expect(page.get_by_text("2 queues")).to_be_visible()
    page.keyboard.type("/dead\n")
    expect(page.get_by_role("listitem")).to_have_count(3)
    for key in ["j", "ArrowDown", "x", "r"]:
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="Redrive 1 message?")).to_be_visible()
    page.keyboard.press("Enter")

    expect(page.get_by_text("Redrove 1 message.")).to_be_visible()
    assert bodies(jobs) == [second]
    page.keyboard.press("q")
    expect(page.get_by_text("2 queues")).to_be_visible()


def test_a_redrive_takes_no_more_than_was_searched_for(page, visit, client):
    jobs, dead = fail(client, "jobs", [MAIL, REFUND, REFUND, MARKUP])
    mail_id = next(dead.peek(filter={"body": {"kind": ["mail"]}})).id
    visit(dead.name)
    for search, offer, moved in [
        ("kind=refund", "Redrive all that match", "2 messages"),
        (mail_id, "Redrive listed", "1 message"),
    ]:
        page.get_by_role("searchbox").fill(search)
        page.keyboard.press("Enter")
        page.get_by_role("button", name=offer).click()
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"Redrove {moved}.")).to_be_visible()
    assert (bodies(jobs), bodies(dead)) == ([MAIL, REFUND, REFUND], [MARKUP])


def test_a_picked_message_that_was_skipped_is_reported(page, visit, client):
    _, dead = fail(client, "jobs", [MAIL, REFUND])
    visit(dead.name)
    page.get_by_label("Pick all").check()
    dead.receive()
    page.keyboard.press("r")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Redrove 1 message. Skipped 1")).to_be_visible()


def test_a_redrive_that_is_under_way_shows_its_progress_and_can_be_stopped(page, visit, client):
    jobs, dead = fail(client, "jobs", [MAIL] * 60)
    dead.redrive(per_second=1)
    visit(dead.name)
    expect(page.get_by_role("progressbar")).to_have_attribute("max", "60")
    page.get_by_role("button", name="Stop").click()
    stopped = page.get_by_text("Stopped after")
    expect(stopped).to_be_visible()
    expect(stopped).to_contain_text(f"redriving {jobs.counts().available} message")


def test_a_redrive_says_what_it_left(page, visit, client):
    jobs, dead = fail(client, "jobs", [MAIL])
    dead.send("a stray")
    visit(dead.name)
    page.get_by_role("button", name="Redrive all").click()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Failed after redriving 1 message. Left 1 message")).to_be_visible()
    assert (bodies(jobs), bodies(dead)) == ([MAIL], ["a stray"])


def test_a_failure_to_look_for_a_redrive_is_shown(page, visit, client):
    _, dead = fail(client, "jobs", [MAIL])
    page.route("**/api/Progress", lambda route: route.abort())
    visit(dead.name)
    expect(page.get_by_text("Cannot tell whether a redrive is under way")).to_be_visible()
