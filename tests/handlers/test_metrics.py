"""What the functions publish, and that it is what the stack watches."""

import asyncio
import json
import re
from random import Random
from unittest import mock

import pytest

from rowq.engine import Engine, Outgoing
from rowq.protocol import Response as HttpResponse
from rowq.protocol import Traffic
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.interfaces import Response
from rowq.pump.invoker import Invoker
from rowq.pump.settings import Settings
from rowq.pump.starter import PumpStarter
from rowq.store import StoreError, Throttled
from rowq.store.sqlite import SqliteStore
from rowq.telemetry import request_metrics
from tests.handlers.events import ACCOUNT, HOST, Context, http_event, json_event
from tests.rig.emf import by_queue, metrics
from tests.stack.conftest import built, template  # noqa: F401 (fixtures)
from tests.stack.templates import short


@pytest.fixture
def api(load):
    return load("api")


@pytest.fixture
def call(api):
    def call(action, queue="jobs", **members):
        event = json_event(action, {"QueueUrl": f"https://{HOST}/{ACCOUNT}/{queue}", **members})
        return json.loads(api(event, Context())["body"])

    call("CreateQueue", QueueName="jobs")
    return call


def test_traffic_counts_the_entries_that_succeeded(call, capsys):
    bodies = ["four", "eighteen", "bad\x00"]
    entries = [{"Id": str(n), "MessageBody": body} for n, body in enumerate(bodies)]
    call("SendMessageBatch", Entries=entries)
    first, _ = call("ReceiveMessage", MaxNumberOfMessages=10)["Messages"]
    call("DeleteMessage", ReceiptHandle=first["ReceiptHandle"])
    call("DeleteMessage", ReceiptHandle="nonsense")
    assert by_queue(capsys) == {
        "jobs": {
            "NumberOfMessagesSent": [2],
            "SentMessageSize": [6, 6],
            "NumberOfMessagesReceived": [2],
            "NumberOfMessagesDeleted": [1],
        }
    }


def test_a_publish_counts_for_its_topic_and_for_each_queue(call, capsys):
    topic = call("CreateTopic", Name="jobs")
    for name, policy in {"jobs": "{}", "picky": '{"a": [1]}', "deleted": "{}"}.items():
        call("CreateQueue", name, QueueName=name)
        members = {"Protocol": "sqs", "Endpoint": f"arn:aws:sqs:::{name}", **topic}
        call("Subscribe", Attributes={"FilterPolicy": policy}, **members)
    call("DeleteQueue", "deleted")
    call("Publish", Message="hello", **topic)
    found = {(list(d.dimensions.items())[1], d.name): d.values for d in metrics(capsys)}
    assert found.pop((("QueueName", "jobs"), "SentMessageSize"))[0] > len("hello")
    assert found == {
        (("TopicName", "jobs"), "NumberOfMessagesPublished"): [1],
        (("TopicName", "jobs"), "NumberOfNotificationsDelivered"): [1],
        (("TopicName", "jobs"), "NumberOfNotificationsFilteredOut"): [1],
        (("TopicName", "jobs"), "NumberOfNotificationsFailed"): [1],
        (("QueueName", "jobs"), "NumberOfMessagesSent"): [1],
    }


async def test_a_busy_instance_shares_log_lines_and_holds_back_at_most_one_percent(
    clock, capsys, monkeypatch
):
    monkeypatch.setenv("ROWQ_DEPLOYMENT", "staging")
    engine = Engine(store := SqliteStore(None), clock=clock)
    await engine.create_queue("jobs", {}, {})
    instance = request_metrics.RequestMetrics(engine)

    async def serve(**counts):
        await instance.record(HttpResponse(200, {}, b"", queue="jobs", traffic=Traffic(**counts)))
        clock.advance(5)

    for _ in range(5_000):
        await serve(sent=1, sent_bytes=200)
    # A rare kind of request is not held back among the common ones.
    await serve(deleted=1)
    for _ in range(20):
        await serve(sent=1, sent_bytes=200)
    published = by_queue(capsys)["jobs"]
    sent = published["NumberOfMessagesSent"]
    assert len(sent) < 500
    assert 5_020 * 0.99 <= sum(sent) == len(published["SentMessageSize"]) < 5_020
    assert published["NumberOfMessagesDeleted"] == [1]

    clock.advance(10_000)
    await instance.record(HttpResponse(200, {}, b""))
    assert sum(sent + by_queue(capsys)["jobs"]["NumberOfMessagesSent"]) == 5_020
    await store.close()


def test_without_monitoring_no_function_publishes_and_the_tick_counts_nothing(
    load, call, capsys, monkeypatch
):
    monkeypatch.setenv("POWERTOOLS_METRICS_DISABLED", "true")
    call("SendMessage", MessageBody="hello")
    tick = load("tick")
    tick({}, Context())
    assert metrics(capsys) == []
    assert "gauges" not in {job.name for job in tick.__wrapped__.__globals__["jobs"]}


def test_a_polled_empty_queue_has_one_metric(call, capsys):
    call("ReceiveMessage")
    assert by_queue(capsys) == {"jobs": {"NumberOfEmptyReceives": [1]}}


def test_a_missing_queue_and_a_new_temporary_one_have_none(call, capsys):
    call("CreateQueue", QueueName="replies", Attributes={"IdleExpirySeconds": "300"})
    assert "MessageId" in call("SendMessage", "replies", MessageBody="hello")
    call("SendMessage", "missing", MessageBody="hello")
    assert metrics(capsys) == []


def test_a_send_is_answered_and_counted_though_the_record_cannot_be_read_again(
    call, runtime, monkeypatch, capsys
):
    engine = runtime().engine
    send = engine.send

    async def unreadable(name):
        raise StoreError("denied")

    async def send_and_break(*arguments, **options):
        sent = await send(*arguments, **options)
        monkeypatch.setattr(engine, "cached_queue", lambda name: None)
        monkeypatch.setattr(engine, "queue", unreadable)
        return sent

    monkeypatch.setattr(engine, "send", send_and_break)
    assert "MessageId" in call("SendMessage", MessageBody="hello")
    assert by_queue(capsys)["jobs"]["NumberOfMessagesSent"] == [1]


@pytest.fixture
def pump_three(load, runtime, monkeypatch):
    """Run a pump on three messages. Its function fails the first of a batch."""

    async def fail_the_first(self, function_arn, event):
        failure = {"itemIdentifier": json.loads(event)["Records"][0]["messageId"]}
        return Response(json.dumps({"batchItemFailures": [failure]}).encode())

    def pump_three(**settings):
        async def start(pump):
            starts.append(pump._asdict())

        pump, starts = load("pump"), []
        engine, run, rng = runtime().engine, runtime().loop.run_until_complete, Random(0)
        run(engine.create_queue("jobs", {}, {}))
        run(engine.set_attributes("jobs", {"VisibilityTimeout": "900"}))
        run(engine.send("jobs", 3 * [Outgoing("job")], sender_id="test"))
        consumer = Consumer(
            queue_arn=f"arn:aws:sqs:us-east-1:{ACCOUNT}:jobs",
            function_arn=f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:consumer",
            settings=Settings(reports_failures=True, **settings),
        )
        run(Consumers(engine, rng).put(consumer))
        run(PumpStarter(engine, start, rng).start_for_all())
        pump(*starts, Context())

    monkeypatch.setattr(Invoker, "call", fail_the_first)
    return pump_three


def test_a_pump_reports_what_it_received_and_deleted_but_not_its_looks(pump_three, capsys):
    pump_three()
    assert by_queue(capsys) == {
        "jobs": {"NumberOfMessagesReceived": [3], "NumberOfMessagesDeleted": [2]}
    }


def test_a_pump_counts_what_its_filters_delete(pump_three, capsys):
    pump_three(filters=('{"body": ["mail"]}',))
    assert by_queue(capsys)["jobs"]["NumberOfMessagesFiltered"] == [3]


async def test_a_long_run_reports_as_it_goes_and_when_it_fails(capsys, monkeypatch):
    monkeypatch.setenv("ROWQ_DEPLOYMENT", "staging")
    monkeypatch.setattr(request_metrics, "INTERVAL_S", 0)
    total = Traffic()

    async def work():
        total.received += 5
        await asyncio.sleep(0.01)
        assert by_queue(capsys) == {"jobs": {"NumberOfMessagesReceived": [5]}}
        total.received += 2
        raise StoreError("denied")

    with pytest.raises(StoreError):
        await request_metrics.publish_pump_metrics(work(), "jobs", total)
    assert by_queue(capsys) == {"jobs": {"NumberOfMessagesReceived": [2]}}


@pytest.mark.parametrize(
    ("pumps_hang", "order"), [(False, ["pumps", "gauges"]), (True, ["gauges", "pumps"])]
)
def test_the_gauges_wait_for_the_other_jobs_but_not_for_ever(load, monkeypatch, pumps_hang, order):
    tick, ended, counted = load("tick"), [], asyncio.Event()

    async def pumps(until_ms):
        await (counted.wait() if pumps_hang else asyncio.sleep(0.01))
        ended.append("pumps")

    async def gauges(until_ms):
        ended.append("gauges")
        counted.set()

    steps = {"pumps": pumps, "gauges": gauges}
    jobs = [job for job in tick.__wrapped__.__globals__["jobs"] if job.name in steps]
    tick.__wrapped__.__globals__.update(jobs=[job._replace(run=steps[job.name]) for job in jobs])
    monkeypatch.setattr("rowq.jobs.runners.HEAD_START_S", 0 if pumps_hang else 9)
    tick({}, Context())
    assert ended == order


def watched_by_alarms(resources):
    for resource in resources:
        if resource["Type"] == "AWS::CloudWatch::Alarm":
            queries = resource["Properties"].get("Metrics", [])
            stats = [query["MetricStat"]["Metric"] for query in queries if "MetricStat" in query]
            for metric in stats or [resource["Properties"]]:
                pairs = [(d["Name"], short(d["Value"])) for d in metric.get("Dimensions", [])]
                yield metric["Namespace"], metric["MetricName"], *pairs


def watched_by_dashboard(resources):
    [board] = [each for each in resources if each["Type"] == "AWS::CloudWatch::Dashboard"]
    for widget in json.loads(short(board["Properties"]["DashboardBody"]))["widgets"]:
        for *line, options in widget["properties"].get("metrics", []):
            if line:
                yield *line[:2], *zip(line[2::2], line[3::2], strict=True)
            elif query := QUERY.match(options["expression"]):
                name, namespace, deployment = query.groups()
                yield namespace, name, ("Deployment", deployment), ("QueueName", "jobs")


QUERY = re.compile(
    r"""SELECT \w+\((\w+)\) FROM SCHEMA\("(\w+)", Deployment, QueueName\) """
    r"WHERE Deployment = '(\w+)' GROUP BY QueueName "
)


def test_the_stack_watches_exactly_what_the_functions_publish(
    template,  # noqa: F811
    api,
    call,
    load,
    session,
    resources,
    runtime,
    pump_three,
    capsys,
):
    call("ReceiveMessage")
    pump_three(filters=('{"body": ["mail"]}',))
    run, engine = runtime().loop.run_until_complete, runtime().engine
    [consumer] = run(Consumers(engine, Random(0)).all())
    run(Consumers(engine, Random(0)).remove("jobs", consumer.function_arn))
    engine.errors.report("jobs", "test", StoreError("Denied."))
    call("SendMessage", MessageBody="done")
    call("DeleteMessage", ReceiptHandle=call("ReceiveMessage")["Messages"][0]["ReceiptHandle"])
    call("SendMessage", MessageBody="waiting")
    call("CreateQueue", QueueName="capped", Attributes={"MaxInFlight": "1"})
    for _ in range(2):
        call("SendMessage", "capped", MessageBody="limited")
        call("ReceiveMessage", "capped")
    with mock.patch.object(Engine, "send", side_effect=Throttled("Slow down.")):
        call("SendMessage", MessageBody="throttled")
    api(http_event(method="GET", query="Action=ListQueues") | {"headers": {}}, Context())
    session.client("s3").delete_bucket(Bucket=resources.bucket)
    call("SendMessage", MessageBody="x" * 100_000)
    load("tick")({}, Context())
    published = {(d.namespace, d.name, *d.dimensions.items()) for d in metrics(capsys)}
    published = {
        tuple(("QueueName", "jobs") if part == ("QueueName", "capped") else part for part in each)
        for each in published
    }

    declared = template("staging")["Resources"].values()
    in_alarms, on_dashboard = (
        # The gateway's throttles come from its log, not from a function.
        {each for each in watched(declared) if each[0] == "rowq" and each[1] != "GatewayThrottles"}
        for watched in (watched_by_alarms, watched_by_dashboard)
    )
    assert on_dashboard == published
    assert in_alarms <= published
    assert {name for _, name, *_ in in_alarms} == {
        "BackgroundErrors",
        "DeadLetters",
        "QueuesNearExpiry",
        "StorageThrottles",
    }

    from rowq_cdk.monitoring.queue_metrics import QueueMetrics  # slow to import

    class Names:
        def metric(self, name, **_):
            return name

    methods = [method for name, method in vars(QueueMetrics).items() if name.startswith("metric_")]
    assert {method(Names()) for method in methods} == {m[1] for m in published if len(m) == 4}
