import pytest

from rowq.engine import Engine, Outgoing
from rowq.protocol import Request, Response, TopicTraffic, Traffic
from rowq.store import StoreError
from rowq.store.sqlite import SqliteStore
from rowq_server.monitoring import Monitor


@pytest.fixture
async def engine(clock):
    store = SqliteStore(None)
    engine = Engine(store, clock=clock)
    await engine.create_queue("secret-name", {}, {})
    yield engine
    await store.close()


def get(path, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Request("GET", path, "", {"host": "localhost:9324", **named}, b"", "http")


def scrape(server):
    connection = server.connection()
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    connection.close()
    return dict(line.split() for line in lines if not line.startswith("#"))


async def test_a_publish_counts_for_its_topic_and_for_each_queue(engine):
    monitor = Monitor(engine, has_key=False, token=None)
    counts = {"NumberOfMessagesPublished": 2, "NumberOfNotificationsFailed": 1}
    traffic = TopicTraffic("events", counts, {"secret-name": Traffic(sent=2)})
    monitor.count(Response(200, {}, b"", topic_traffic=traffic))
    assert set((await monitor.handle(get("/metrics"))).body.decode().splitlines()) >= {
        'rowq_messages_published_total{topic="events"} 2',
        'rowq_notifications_failed_total{topic="events"} 1',
        'rowq_messages_sent_total{queue="secret-name"} 2',
    }


async def test_a_subscription_of_a_deleted_queue_has_a_gauge(engine):
    await engine.create_queue("deleted", {}, {})
    await engine.topics.create("events", {}, {}, arn="arn")
    await engine.topics.subscribe("events", "deleted", {})
    await engine.delete_queue("deleted")
    response = await Monitor(engine, has_key=False, token=None).handle(get("/metrics"))
    assert b'rowq_subscriptions_without_queue{topic="events"} 1\n' in response.body


def test_each_queue_has_sqss_metrics_until_it_is_deleted(serve):
    server = serve("--memory")
    queue = server.queue()
    queue.receive()
    queue.send_all(["a", "bb", "ccc", "dddd", "eeeee", "ffffff"])
    queue.send("later", DelaySeconds=60)
    queue.delete(queue.receive(3)[0])
    metrics = scrape(server)
    assert int(metrics.pop('rowq_oldest_message_age_seconds{queue="jobs"}')) < 60
    assert metrics == {
        "rowq_background_errors_total": "0",
        'rowq_messages_visible{queue="jobs"}': "3",
        'rowq_messages_not_visible{queue="jobs"}': "2",
        'rowq_messages_delayed{queue="jobs"}': "1",
        'rowq_messages_held_back{queue="jobs"}': "0",
        'rowq_messages_sent_total{queue="jobs"}': "7",
        'rowq_sent_bytes_total{queue="jobs"}': "26",
        'rowq_messages_received_total{queue="jobs"}': "3",
        'rowq_empty_receives_total{queue="jobs"}': "1",
        'rowq_messages_deleted_total{queue="jobs"}': "1",
    }
    queue.sqs.delete_queue(QueueUrl=queue.url)
    assert scrape(server) == {"rowq_background_errors_total": "0"}


async def test_the_oldest_messages_age_is_in_seconds(engine, clock):
    await engine.send("secret-name", [Outgoing("a")], sender_id="test")
    clock.advance(90_500)
    response = await Monitor(engine, has_key=False, token=None).handle(get("/metrics"))
    assert b'\nrowq_oldest_message_age_seconds{queue="secret-name"} 90\n' in response.body


@pytest.mark.parametrize(
    ("has_key", "token", "headers", "allowed"),
    [
        (False, None, {}, True),
        (False, None, {"sec_fetch_site": "none"}, True),
        (False, None, {"sec_fetch_site": "cross-site"}, False),
        (False, None, {"origin": "http://page.test"}, False),
        (False, None, {"host": "page.test"}, False),
        (True, None, {}, False),
        (True, "", {"authorization": "Bearer "}, False),
        (True, "token", {"authorization": "Bearer tokén"}, False),
        (True, "token", {"authorization": "Bearer token", "host": "rowq"}, True),
        (False, "token", {}, False),
    ],
)
async def test_who_may_read_the_metrics(engine, has_key, token, headers, allowed):
    monitor = Monitor(engine, has_key=has_key, token=token)
    response = await monitor.handle(get("/metrics", **headers))
    assert (response.status, b"secret-name" in response.body) == (200 if allowed else 403, allowed)


async def test_health_is_open_to_all_and_follows_the_store(engine):
    monitor = Monitor(engine, has_key=True, token=None)
    await monitor.run_maintenance()
    response = await monitor.handle(get("/health", host="rowq"))
    assert (response.status, response.body) == (200, b"ok\n")
    await engine.store.once.close()
    with pytest.raises(StoreError):
        await monitor.run_maintenance()
    assert (await monitor.handle(get("/health"))).status == 503
