"""Every screen passes axe-core's checks and fits its window, in both colour schemes and widths."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import rowq
from tests.browser.parts import dialog
from tests.rig import console_scene
from tests.rig.console import command

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
# An element that is cut at its side fails, unless it shows that with an ellipsis.
FAULTS = """async () => {
    const {violations} = await axe.run({preload: false, resultTypes: ["violations"]});
    const isCut = (each) =>
        each.getBoundingClientRect().right > innerWidth && !each.closest(".clip");
    return [
        ...violations.flatMap(({id, nodes}) => nodes.map(({html}) => `${id}: ${html}`)),
        ...[...document.querySelectorAll("body *")].filter(isCut).map((each) => each.outerHTML),
    ].map((text) => text.slice(0, 200));
}"""
# Each page, and the buttons that open its dialogs.
SCREENS = {
    "": ["Create queue"],
    "queues/payments-dead": ["Redrive all", "Send", "Purge"],
    "queues/payments/archive": [],
    "queues/exports/groups": ["Limits of acme"],
    "queues/reports/cron": ["Create cron job"],
    "queues/partner-hooks/webhook": [],
    "queues/emails/settings": [],
    "topics": [],
    "topics/order-events": ["Subscribe a queue"],
    "messages/{id}": [],
    "activity": [],
}


@pytest.fixture(scope="module")
def scene():
    with (
        command("serve", "--memory", "--port", "0") as served,
        console_scene.failing_endpoint() as webhook_url,
        rowq.connect(endpoint := served()) as client,
    ):
        console_scene.fill(client, webhook_url)
        dead = client.queue("payments-dead")
        dead.redrive(ids=[dead.send("a stray").id]).wait()
        yield endpoint, next(dead.peek()).id


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_screen(page, scene, width, scheme):
    (endpoint, message_id), faults = scene, {}
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{endpoint}/console/")
    page.evaluate(AXE.read_text())
    for path, buttons in SCREENS.items():
        page.goto(f"{endpoint}/console/#/{path.format(id=message_id)}")
        expect(page.locator("main .card").first).to_be_visible()
        expect(page.get_by_text(re.compile("^Loading|so far…"))).to_have_count(0)
        faults[path] = page.evaluate(FAULTS)
        for name in buttons:
            page.get_by_role("button", name=name, exact=True).press("Enter")
            expect(dialog(page)).to_be_visible()
            faults[name] = page.evaluate(FAULTS)
            page.keyboard.press("Escape")
    assert {screen: found for screen, found in faults.items() if found} == {}
