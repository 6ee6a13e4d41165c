import json
from itertools import count

import pytest

import rowq
from rowq_cli.transfer import export_queue


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
def test_an_export_beside_consumers_has_each_message_that_stayed_once(
    run, client, rowq_server, monkeypatch, name
):
    jobs, bodies = client.create_queue(name, DeduplicationWindowSeconds=300), range(600)
    jobs.send_many(
        rowq.Outgoing(str(n), group_id=f"g{n % 200}", deduplication_id=str(n)) for n in bodies
    )
    held = [jobs.receive(lease=600)[0] for _ in range(200)]
    stayed = {str(n) for n in bodies} - {message.body for message in held[::2]}
    peek_page, pages = rowq.Queue.peek_page, count(1)

    def beside_consumers(queue, **options):
        page = peek_page(queue, **options)
        rowq_server.advance(1)
        # Midway, so that groups whose next message falls due go to where the export has been.
        if next(pages) == 18:
            jobs.delete_many(held[::2])
            jobs.release_many(held[1::2])
        jobs.receive(lease=600)
        return page

    monkeypatch.setattr(export_queue, "MAX_PEEKED", 20)
    monkeypatch.setattr(rowq.Queue, "peek_page", beside_consumers)
    lines = [json.loads(line) for line in run(f"export {name} -").stdout.splitlines()]
    assert next(pages) > 18
    exported = [line["body"] for line in lines[1:-1]]
    assert sorted(body for body in exported if body in stayed) == sorted(stayed)
