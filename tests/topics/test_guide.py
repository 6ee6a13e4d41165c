"""The library's and the command line's examples in the guide, and a topic's cron jobs."""

import pytest

import rowq
from tests.cli.conftest import client, run  # noqa: F401 (fixtures)
from tests.rig import docs

GUIDE = "guides/topics.md"


def test_the_first_example(rowq_server):
    docs.run(docs.snippets(GUIDE)[0])


def test_the_commands(client, run):  # noqa: F811
    billing = client.create_queue("billing")
    for line in docs.snippets(GUIDE, "sh")[0].splitlines():
        printed = run(line.removeprefix("rowq ")).stdout
    assert 'attributes: {"status": ["paid"]}' in printed
    assert [each.body for each in billing.receive(10)] == ["order 2"]
    assert "not an operator" in run.error(
        """topic subscribe orders billing --filter '{"a":[{"b":1}]}'"""
    )
    run("cron put topic:orders daily @daily hello")
    assert [job.name for job in client.topic("orders").cron] == ["daily"]
    run("topic unsubscribe orders billing")
    assert "does not subscribe" in run.error("topic unsubscribe orders billing")
    assert run.json("topics") == [{"name": "orders"}]
    run("topic delete orders --yes")
    assert "does not exist" in run.error("publish orders hello", 3)


def test_each_publish_command_to_a_fifo_topic_is_a_new_message(client, run):  # noqa: F811
    run("topic create orders.fifo")
    client.topic("orders.fifo").subscribe(queue := client.create_queue("billing.fifo"))
    for _ in range(2):
        run("publish orders.fifo --group g", stdin="same")
    assert [each.body for each in queue.receive(10)] == ["same", "same"]


@pytest.mark.parametrize("suffix", ["", ".fifo"])
def test_a_cron_job_publishes_each_occurrence_until_its_topic_is_deleted(
    rowq_server, rowq_client, suffix
):
    topic = rowq_client.create_topic("jobs" + suffix)
    queues = [rowq_client.create_queue(name + suffix) for name in ("jobs", "more")]
    for queue in queues:
        topic.subscribe(queue)
    topic.cron.put("tick", "every 1m", "hello")
    assert list(queues[0].cron) == []
    rowq_server.advance(180)
    topic.delete()
    with pytest.raises(rowq.TopicNotFound):
        topic.cron.get("tick")
    rowq_client.create_topic(topic.name).subscribe(queues[0])
    rowq_server.advance(180)
    times = [{each.attributes["rowq.scheduledAt"] for each in queue.peek()} for queue in queues]
    assert (times[0], len(times[0]), list(topic.cron)) == (times[1], 3, [])
