from playwright.sync_api import expect


def test_a_message_shows_its_failures_as_text_with_the_newest_open(page, visit, client):
    jobs = client.create_queue("jobs")
    jobs.send("job")
    jobs.receive()[0].release(error="The first error")
    jobs.receive()[0].release(error="KeyError: <b>BR</b>\u202e\n\n  in ship")
    visit("jobs")
    newest, oldest = page.get_by_text("KeyError"), page.get_by_text("The first error")
    expect(newest).to_have_text("KeyError: <b>BR</b>\\u{202e} in ship")
    expect(newest).to_be_visible()
    expect(oldest).to_be_hidden()
    page.get_by_text("Receive 1 failed").click()
    expect(oldest).to_be_visible()
