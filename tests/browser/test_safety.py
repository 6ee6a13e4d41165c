"""What a browser lets other pages do to the console, and who can open `rowq console`."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import Error, expect

from tests.rig.chromium import REBOUND
from tests.rig.console import command

PAUSE = """async ([url, options]) => {
    const body = '{"queue": "jobs"}';
    return fetch(url + "api/Pause", {method: "POST", body, ...options})
        .then((answer) => answer.status, () => "blocked");
}"""
WITH_HEADER = {"headers": {"x-rowq-console": "none"}}


class Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()


@pytest.fixture
def other_site():
    """On loopback, where a browser puts the fewest obstacles in its way."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_sites_page_can_neither_drive_nor_frame_it(browser, client, endpoint, other_site):
    jobs, home = client.create_queue("jobs"), f"{endpoint}/console/"
    with browser.new_page() as page:
        page.goto(other_site)
        for options in (WITH_HEADER, {}, {"mode": "no-cors"}):
            assert page.evaluate(PAUSE, [home, options]) == "blocked"
        with page.expect_console_message(lambda logged: "frame-ancestors" in logged.text):
            page.set_content(f'<iframe src="{home}"></iframe>')
        assert not jobs.stats().paused

        page.goto(home)
        assert page.evaluate(PAUSE, [home, WITH_HEADER]) == 200


def test_a_site_that_points_its_name_at_this_machine_gets_nothing(page, client, endpoint):
    jobs = client.create_queue("jobs")
    home = f"{endpoint}/console/".replace("127.0.0.1", REBOUND)
    assert page.goto(home).status == 403
    # To the browser this call is of the same origin, so only the server can refuse it.
    assert page.evaluate(PAUSE, [home, WITH_HEADER]) == 403
    assert not jobs.stats().paused


def test_the_browser_itself_refuses_to_make_markup_of_a_string(browser, endpoint):
    with browser.new_page() as page:
        page.goto(f"{endpoint}/console/")
        with pytest.raises(Error, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>bold</b>'")


def test_a_link_admits_one_browser_which_never_sees_the_key(page, browser):
    secret = "correct-horse-battery-staple"
    key, finished = f"admin:{secret}", []
    page.on("requestfinished", lambda request: finished.append(request))
    with (
        command("serve", "--memory", "--port", "0", ROWQ_ADMIN_KEY=key) as served,
        command("console", "--endpoint-url", served(), ROWQ_KEY=key) as printed,
        browser.new_page() as second,
    ):
        link = printed()
        page.goto(link)
        expect(page.get_by_text("No queues yet")).to_be_visible()
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        assert "ticket" not in page.url

        second.goto(link)
        expect(second.get_by_role("heading")).to_contain_text("not signed in")
        second.goto(printed())
        expect(second.get_by_text("No queues yet")).to_be_visible()
        second.reload()
        expect(second.get_by_text("No queues yet")).to_be_visible()

        answers = [request.response().body() for request in finished.copy()]
        kept = page.context.storage_state()
        page.close()
    assert kept["cookies"] == []
    assert b"[]" in answers
    assert secret not in repr([answers, kept, link])
