import json

import pytest

from tests.rig import docs
from tests.rig.docs import snippets


def test_the_walk_from_an_alarm_prints_what_the_page_shows(run, client, rowq_server):
    run("create orders --dead-letter-queue orders-dead --max-receives 1")
    orders = client.queue("orders")
    countries = ["BR", "BR", "DE"] * 2
    orders.send_many(json.dumps({"id": n, "to": {"country": to}}) for n, to in enumerate(countries))
    for message in orders.receive(10):
        timed_out = f"Order {message.json()['id']} timed out"
        message.release(error="No carrier for BR" if "BR" in message.body else timed_out)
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
        ("guides/history.md", ["history-archive-and-replay"]),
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


def test_the_walk_from_a_poison_message_prints_what_the_page_shows(run, rowq_server):
    page = "guides/failures.md#from-a-poison-message-to-its-redrive"
    (create, read), (summary, redrive) = snippets(page, "sh"), snippets(page, "console")
    work, from_the_library = snippets(page)

    def follow(*sessions):
        for session in sessions:
            line, printed = session.removeprefix("$ rowq ").split("\n", 1)
            assert run(line).output.startswith(printed.removesuffix("...\n"))

    def at_the_terminal():
        follow(summary)
        assert "in ship" in run(read.removeprefix("rowq ")).stdout
        follow(redrive)

    run(create.removeprefix("rowq "))
    outcomes = snippets("guides/failures.md#defer-or-reject-a-message")
    docs.run(work, "between()", from_the_library, *outcomes, between=at_the_terminal)
