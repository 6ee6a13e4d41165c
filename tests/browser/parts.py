"""The parts of the console's page, found as a user would name them."""

import json

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=document.title='ran'></pre><script>document.title='ran'</script>"
REFUND = json.dumps({"kind": "refund", "note": MARKUP})
MAIL = json.dumps({"kind": "mail"})

# A headless browser has no clipboard of the user's.
_PASTE = """text => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text", text);
    document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def dialog(page):
    return page.get_by_role("dialog")


def field(page, label):
    return page.get_by_label(label, exact=True)


def tray(page):
    return page.get_by_role("complementary", name="Notices")


def listed(page):
    return page.get_by_role("region", name="Messages").locator("li.row")


def opened(page):
    return page.get_by_role("article")


def queue_names(page):
    return page.get_by_role("rowheader")


def tab(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def confirm(page, verb):
    button(dialog(page), verb).click()
    expect(dialog(page)).to_have_count(0)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def select(page, text):
    listed(page).filter(has_text=text).get_by_role("checkbox").check()


def paste(page, text):
    page.evaluate(_PASTE, text)


def expect_marked(page, label, error):
    marked = field(page, label)
    expect(marked).to_have_attribute("aria-invalid", "true")
    expect(marked).to_have_accessible_description(error)
    expect(marked).to_be_focused()


def held(page, call):
    """Keep the page's requests for this call unanswered. Returns a function that gives the next."""
    routes = []
    page.route(f"**/api/{call}", lambda route: routes.append(route))

    def next_route():
        while not routes:
            page.wait_for_timeout(50)
        return routes.pop(0)

    return next_route


def bodies(queue):
    return sorted(message.body for message in queue.peek())
