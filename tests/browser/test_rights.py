import re

from playwright.sync_api import expect

import rowq
from tests.browser.parts import button, confirm, field, listed, queue_names, tab
from tests.rig.console import command, fail

ADMIN_KEY = "admin:correct-horse-battery-staple"


def test_a_restricted_key_is_offered_only_what_it_may_do(page):
    with command("serve", "--memory", "--port", "0", ROWQ_ADMIN_KEY=ADMIN_KEY) as served:
        client = rowq.connect(endpoint := served(), key=ADMIN_KEY)
        jobs, _ = fail(client, "jobs", ["failed"])
        client.create_queue("hidden")
        access = rowq.Access(client)
        key = access.create_key("support", send="jobs", consume="jobs-dead")
        with command("console", "--endpoint-url", endpoint, ROWQ_KEY=key.credentials) as link:
            page.goto(link())
            expect(queue_names(page)).to_have_text(["jobs-dead", "jobs"])
            expect(button(page, "Create queue")).to_be_disabled()

            tab(page, "jobs-dead")
            expect(listed(page)).to_contain_text("failed")
            expect(page.get_by_text("Your rights here: consume")).to_be_visible()
            expect(page.get_by_role("region", name="Causes")).to_be_visible()
            expect(button(page, "Delete message")).to_be_enabled()
            for name in (
                "Send",
                "Pause",
                "Purge",
                "Delete queue",
                "Redrive all",
                "Delete selected",
            ):
                expect(button(page, name)).to_have_accessible_description(re.compile("You lack"))
                expect(button(page, name)).to_be_disabled()
            tab(page, "Settings")
            expect(field(page, "Visibility timeout")).to_be_disabled()

            tab(page, "Topics")
            expect(page.get_by_text("No topics that you can see")).to_be_visible()
            page.keyboard.press("q")
            tab(page, "jobs")
            expect(page.get_by_text("You lack the right to PeekMessages here.")).to_be_visible()
            button(page, "Send").click()
            field(page, "Message body").fill("allowed")
            confirm(page, "Send")
            assert jobs.counts().available == 1

            access.revoke_key(key.id)
            expect(page.get_by_text("may be out of date")).to_contain_text("revoked")
            page.close()
