import json

import pytest

from tests.rig.docs import snippets


def test_the_walk_from_an_alarm_prints_what_the_page_shows(run, client, rowq_server):
    run("create orders --dead-letter-queue orders-dead --max-receives 1")
    orders = client.queue("orders")
    countries = ["BR", "BR", "DE"] * 2
    orders.send_many(json.dumps({"id": n, "to": {"country": to}}) for n, to in enumerate(countries))
    orders.release_many(orders.receive(10))
    orders.receive()
    rowq_server.advance(300)
    (session,) = snippets("reference/command-line.md", "console")
    steps = [step.split("\n", 1) for step in session.split("$ rowq ")[1:]]
    assert len(steps) == 4
    for line, printed in steps:
        assert run(line).output == printed


@pytest.mark.parametrize(
    ("page", "sections"),
    [
        ("reference/command-line.md", ["settings", "sending-and-receiving"]),
        ("guides/migrating.md", ["export-and-import"]),
    ],
)
def test_a_pages_commands_run(run, client, page, sections):
    blocks = [block for section in sections for block in snippets(f"{page}#{section}", "sh")]
    for line in "".join(blocks).splitlines():
        run(line.removeprefix("rowq "))
    assert any(queue.counts() != (0, 0, 0) for queue in client.queues())


def test_the_example_of_the_format_imports(run, client):
    jobs = client.create_queue("jobs")
    run("import jobs -", stdin=snippets("guides/migrating.md#export-and-import", "json")[0])
    assert {"kind": "mail", "size": 12} in [message.attributes for message in jobs.peek()]
