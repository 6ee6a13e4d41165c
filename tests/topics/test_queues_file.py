"""Topics in the local server's TOML file."""

import click
import pytest

from rowq.engine import Attribute, Engine, Outgoing, Publication, topic_target
from rowq_cli import queues_file
from rowq_server import backends
from tests.rig import docs

(DOCUMENTED,) = docs.snippets("guides/topics.md", "toml")


async def test_a_file_declares_topics_and_a_changed_file_changes_them(tmp_path):
    backend, path = backends.in_memory(), tmp_path / "queues.toml"
    engine = Engine(backend.store)
    for status in ("paid", "placed"):
        path.write_text(DOCUMENTED.replace("paid", status), encoding="utf-8-sig", newline="\r\n")
        await queues_file.declare(engine, backend, queues_file.read(path))
        message = Outgoing(f"filter is {status}", {"status": Attribute("String", "placed")})
        await engine.topics.publish("orders", [Publication(message)], sender_id="test")
    assert [each.body for each in await engine.receive("billing", limit=10)] == ["filter is placed"]
    assert ["TopicArn" in each.body for each in await engine.receive("audit", limit=10)] == [
        True
    ] * 2
    assert await engine.cron.get(topic_target("orders"), "closing")
    await backend.store.close()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[topics.a]\nsubscription = {}", "topic a: .* The nearest is subscriptions"),
        ("[topics.a.fifo]", "named in quotes"),
        ("[topics.a.subscriptions.b]\nraw = 'yes'", "subscription b: raw must be true or false"),
        ("[topics.a.subscriptions.b]\nfilter = {c = 'd'}", "subscription b: The filter"),
        ("[topics.a.subscriptions.b]\nfilter = {c = [2027-01-01]}", "Put it in quotes"),
        ("[topics.a]\ncontent-based-deduplication = true", "Only a FIFO topic"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, complaint):
    (path := tmp_path / "queues.toml").write_text(text)
    with pytest.raises(click.ClickException, match=complaint):
        queues_file.read(path)
