"""A subscription whose queue has been deleted shows without any publish."""

from rowq.engine import Engine
from rowq.jobs.topic_gauges import publish_topic_gauges
from rowq.store.sqlite import SqliteStore
from tests.rig import emf


async def test_only_a_topic_with_a_deleted_queue_has_the_gauge(clock, capsys, caplog, monkeypatch):
    monkeypatch.setenv("ROWQ_DEPLOYMENT", "staging")
    engine = Engine(store := SqliteStore(None), clock=clock)
    for name in ("kept", "deleted"):
        await engine.create_queue(name, {}, {})
    for name in (f"events-{number:02}" for number in range(30)):
        await engine.topics.create(name, {}, {}, arn="arn")
        await engine.topics.subscribe(name, "kept", {})
    await engine.topics.subscribe("events-29", "deleted", {})
    await publish_topic_gauges(engine)
    assert emf.metrics(capsys) == []

    await engine.delete_queue("deleted")
    await publish_topic_gauges(engine)
    await store.close()
    dimensions = {"Deployment": "staging", "TopicName": "events-29"}
    assert emf.metrics(capsys) == [("rowq", "NumberOfSubscriptionsWithoutQueue", dimensions, [1])]
    assert caplog.messages == ["Topic events-29 has subscriptions of deleted queues: deleted"]
