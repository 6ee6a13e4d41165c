"""Real Chromium on a real local server. A script error or a breach of the policy fails any test."""

import re

import pytest
from playwright.sync_api import expect

import rowq
from tests.rig import chromium
from tests.rig.console import command

expect.set_options(timeout=20_000)


# Playwright occupies the thread's event loop while it runs, so it must not outlast these tests.
@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as launched:
        yield launched


@pytest.fixture
def server():
    with command("serve", "--memory", "--port", "0") as running:
        yield running


@pytest.fixture
def endpoint(server):
    return server()


@pytest.fixture
def client(endpoint):
    with rowq.connect(endpoint, key="test:test") as connected:
        yield connected


@pytest.fixture
def page(browser):
    faults = []

    def on_log(logged):
        if "Content Security Policy" in logged.text:
            faults.append(logged.text)

    with browser.new_page() as opened:
        opened.on("pageerror", faults.append)
        opened.on("console", on_log)
        yield opened
    assert faults == []


@pytest.fixture
def visit(page, endpoint):
    """Open the overview, a queue or one of its tabs. Returns once the page has its data."""

    def open_page(queue=None):
        page.goto(f"{endpoint}/console/#/" + (f"queues/{queue}" if queue else ""))
        # A change of fragment leaves the page before it on screen for a moment.
        title = queue.partition("/")[0] if queue else "Queues"
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        expect(page.get_by_text(re.compile("^Loading"))).to_have_count(0)

    return open_page


@pytest.fixture
def jobs(client):
    return client.create_queue("jobs")
