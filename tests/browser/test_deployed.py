"""`rowq console --stack`, on the emulator's DynamoDB, with the deployed state machine."""

import os
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import rowq
from tests.browser.parts import MAIL, REFUND, bodies, button, confirm, opened, tab, tray
from tests.rehearsal.conftest import deployment  # noqa: F401
from tests.rig.console import command, fail

# With this on its path, a process can resolve the emulated gateway's name.
RESOLVER = Path(__file__).parents[1] / "rig/functions_site"


@pytest.mark.timeout(600)
def test_from_the_first_page_to_a_deployed_redrive(deployment, page):  # noqa: F811
    client = rowq.connect(stack=deployment.name, admin=True)
    fail(client, "jobs", [MAIL], error="KeyError: 'BR'")
    jobs, dead = fail(client, "jobs", [REFUND] * 2, error="ValueError: too much")
    search_path = os.pathsep.join([str(RESOLVER), *sys.path])
    with command("console", "--stack", deployment.name, PYTHONPATH=search_path) as link:
        page.goto(link())
        expect(page.get_by_role("row", name="jobs-dead 3 dead letters")).to_be_visible()
        tab(page, "jobs-dead")
        expect(opened(page)).to_contain_text("Receive 1 failed")
        button(page, "Redrive ValueError: too much").click()
        confirm(page, "Redrive 2 messages")
        expect(tray(page)).to_contain_text("Redrove 2 messages from jobs-dead.")
        tab(page, "Webhook")
        expect(page.get_by_role("code")).to_have_text(
            f"rowq webhook put jobs-dead URL --stack {deployment.name}"
        )
        page.close()
    assert (bodies(jobs), bodies(dead)) == ([REFUND] * 2, [MAIL])
