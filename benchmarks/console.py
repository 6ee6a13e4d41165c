"""The console in Chromium, on 1,000 queues and a million messages.

Each wait runs from the user's action until the result is on the page. It is also given as a ratio
to the same wait on a server that has 20 queues and a thousand messages.
"""

import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure
from rowq.engine import Engine, Outgoing
from rowq.store.sqlite import SqliteStore
from tests.rig import chromium
from tests.rig.console import command

RUNS = 5
SIZES = {"small": (20, 1_000), "large": (1_000, 1_000_000)}
# It sorts first, so it is on the first screen. It holds nine tenths of the messages.
DEEP = "deep"
BATCHES_AT_ONCE = 100
UNKNOWN_ID = "01a3185c-4c4a-7000-9cd3-884b478ed2c0"
FIRST_SCREEN, ALL_COUNTED = "the first screen of queues", "every queue counted"
# Playwright looks for an element at growing intervals, so the page itself notes these times.
WATCH_OVERVIEW = f"""window.overview = new Promise((resolve) => {{
    const times = {{}};
    const look = () => {{
        if (document.querySelector(".row")) times["{FIRST_SCREEN}"] ??= performance.now() / 1000;
        if (!document.querySelector(".heading time")) return requestAnimationFrame(look);
        resolve({{...times, "{ALL_COUNTED}": performance.now() / 1000}});
    }};
    look();
}})"""


async def fill(folder, queues, messages, evenly=False):
    """Returns the id of the deep queue's last message."""
    store = SqliteStore(folder)
    engine = Engine(store)
    others = [f"queue-{number:04}" for number in range(1, queues)]
    for name in [DEEP, *others]:
        await engine.create_queue(name, {}, {})
    batch = [Outgoing(json.dumps({"kind": "mail", "text": "x" * 50}))] * 10
    targets = [
        others[n // 10 % len(others)] if n % 10 == 0 else DEEP for n in range(messages // 10)
    ]
    if evenly:
        targets = [[*others, DEEP][n % queues] for n in range(messages // 10)]
    for start in range(0, len(targets), BATCHES_AT_ONCE):
        names = targets[start : start + BATCHES_AT_ONCE]
        sent = await asyncio.gather(
            *(engine.send(name, batch, sender_id="bench") for name in names)
        )
    await engine.run_maintenance()
    await store.close()
    return sent[-1][-1].message_id


def waits_s(page, home, last_id):
    def search(text):
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")

    steps = {
        "find a queue by name": (
            lambda: page.get_by_role("searchbox").fill(DEEP),
            "tbody .row:only-child",
        ),
        "open the deep queue": (lambda: page.keyboard.press("Enter"), ".list .row"),
        "find its last message by id": (lambda: search(last_id), f"h2:text-is('{last_id}')"),
        "a search that finds nothing, until it stops": (
            lambda: search("kind=none"),
            ".list .blank",
        ),
        "follow an id that no queue knows": (
            lambda: search(UNKNOWN_ID),
            "text=No queue knows this message",
        ),
    }
    page.add_init_script(WATCH_OVERVIEW)
    page.goto(home)
    yield from page.evaluate("overview").items()
    for name, (act, result) in steps.items():
        start_s = time.perf_counter()
        act()
        page.wait_for_selector(result)
        yield name, time.perf_counter() - start_s


def measure(queues, messages, evenly=False):
    with tempfile.TemporaryDirectory() as folder:
        last_id = asyncio.run(fill(Path(folder), queues, messages, evenly))
        with (
            command("serve", "--port", "0", "--data", folder) as printed,
            chromium.launched() as browser,
        ):
            home, runs = f"{printed()}/console/", []
            for _ in range(RUNS):
                with browser.new_page() as page:
                    runs.append(dict(waits_s(page, home, last_id)))
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def run():
    small, large = (measure(*size) for size in SIZES.values())
    for name, wait_s in large.items():
        note = f"{wait_s / small[name]:.1f} times the small server's"
        yield Figure(f"{name}, s", wait_s, 1 if name == FIRST_SCREEN else None, note=note)
    # A count reads at most 1,000 rows of a queue, so this spread makes it read the most.
    spread = measure(*SIZES["large"], evenly=True)
    for name, budget in {FIRST_SCREEN: 1, ALL_COUNTED: None}.items():
        yield Figure(f"{name}, spread evenly, s", spread[name], budget)
