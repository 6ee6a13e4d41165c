"""A deployed push consumer that fails and is fixed, and one that keeps to its queue's limits."""

import json
import time
import uuid
from datetime import timedelta
from itertools import combinations, pairwise

import boto3
import pytest
from aws_cdk import CfnOutput, Duration
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs

import rowq
from rowq_cdk import DeadLetterQueue, Queue, RateLimit
from tests.rehearsal.deployment import Application, eventually

HANDLER = """
import json, time

def handler(event, context):
    began_ms, [record] = time.time() * 1000, event["Records"]
    kind, number = record["body"].split()[:2]
    if kind == "order" and not IS_FIXED:
        raise ValueError(f"order {number} has no address")
    if kind == "spam":
        details = {record["messageId"]: {"outcome": "REJECT", "error": "Not wanted."}}
        items = [{"itemIdentifier": record["messageId"]}]
        return {"batchItemFailures": items, "rowqFailures": details}
    if kind in ("export", "tenant"):
        time.sleep(0.5)
    done = {"body": f"{kind} {number}", "size": len(record["body"]), "began_ms": began_ms}
    print("DONE", json.dumps({**done, **record["attributes"], "ended_ms": time.time() * 1000}))
"""
PER_SECOND, BURST, MAX_IN_FLIGHT = 4, 2, 2
# A body of this size is stored in S3.
PADDING = " " + "x" * 100_000


class Shop:
    def __init__(self, application, client):
        self.client = client
        self.opened_ms = int(time.time() * 1000)
        self._application, self._name = application, application.name
        self.deploy(is_fixed=False)
        self.jobs, self.dead, self.mails, self.exports = (
            client.queue(f"{self._name}-{each}") for each in ("jobs", "dead", "mails", "exports")
        )
        self.tenants = client.queue(f"{self._name}-tenants")

    def deploy(self, *, is_fixed):
        self._application.declare(lambda stack, service: self._build(stack, service, is_fixed))

    def _build(self, stack, service, is_fixed):
        log = logs.LogGroup(stack, "Log")
        CfnOutput(stack, "LogName", value=log.log_group_name)
        function = lambda_.Function(
            stack,
            "Worker",
            runtime=lambda_.Runtime.PYTHON_3_14,
            handler="index.handler",
            code=lambda_.Code.from_inline(f"IS_FIXED = {is_fixed}\n{HANDLER}"),
            timeout=Duration.seconds(30),
            log_group=log,
        )

        def queue(name, **options):
            return Queue(stack, name, service=service, queue_name=f"{self._name}-{name}", **options)

        jobs = queue(
            "jobs",
            visibility_timeout=Duration.seconds(0),
            dead_letter_queue=DeadLetterQueue(queue=queue("dead"), max_receive_count=2),
            archive=Duration.days(1),
        )
        rate = RateLimit(limit=PER_SECOND, period=Duration.seconds(1), burst=BURST)
        limited = queue("mails", rate_limit=rate), queue("exports", max_in_flight=MAX_IN_FLIGHT)
        tenants = queue("tenants", group_max_in_flight=1)
        for each in (jobs, *limited, tenants):
            each.add_consumer(function, batch_size=1, max_concurrency=4)

    def done(self, kind):
        lines = log_of(self._application.outputs["LogName"]).splitlines()
        records = [json.loads(line.partition("DONE")[2]) for line in lines if "DONE" in line]
        return [record for record in records if record["body"].startswith(kind)]

    def bodies(self, kind):
        return sorted(record["body"] for record in self.done(kind))


def log_of(group, since_ms=0):
    paginator = boto3.client("logs").get_paginator("filter_log_events")
    pages = paginator.paginate(logGroupName=group, startTime=since_ms)
    return "\n".join(pages.search("events[].message"))


@pytest.fixture(scope="module")
def shop(deployment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with rowq.connect(stack=deployment.name, admin=True) as client:
        yield Shop(Application(f"shop-{uuid.uuid4().hex[:8]}", folder, deployment), client)


def test_a_failure_is_explained_and_after_a_fix_redriven_by_cause_and_replayed(shop, deployment):
    orders = [shop.jobs.send(body).id for body in ("order 17", f"order 23{PADDING}")]
    shop.jobs.send_many(["spam 1", "note 1"])
    eventually(lambda: shop.dead.counts().available, 3, within_s=90)

    failure = shop.dead.get(orders[0]).failures[-1]
    assert "order 17 has no address\n\nRequest id: " in failure.error
    assert shop.dead.get(orders[1]).failures[-1].cause == failure.cause
    pump_log = log_of(deployment.resource("AWS::Logs::LogGroup", "PumpingPump"))
    assert "no address" not in pump_log

    shop.deploy(is_fixed=True)
    assert shop.dead.redrive(filter={"cause": [failure.cause]}).wait(90).moved == 2
    eventually(lambda: shop.bodies("order"), ["order 17", "order 23"])
    [spam] = shop.dead.peek()
    assert [(each.type, each.cause) for each in spam.failures] == [("REJECT", "Not wanted.")]
    eventually(shop.jobs.counts, (0, 0, 0))

    task = shop.jobs.replay(since=timedelta(hours=1)).wait(90)
    assert (task.status, task.moved) == ("COMPLETED", 4)
    eventually(lambda: shop.bodies("note"), ["note 1"] * 2)
    eventually(lambda: shop.bodies("order"), ["order 17"] * 2 + ["order 23"] * 2)
    assert [each["size"] for each in shop.done("order 23")] == [len(f"order 23{PADDING}")] * 2
    assert [each.type for each in shop.jobs.history(orders[0]).events] == [
        *("SENT", "FAILED", "FAILED", "DEAD_LETTERED"),
        *("REDRIVEN", "DELETED", "REPLAYED"),
    ]


def test_a_push_consumer_keeps_to_a_rate_limit_and_to_a_cap(shop):
    shop.mails.send_many(f"mail {number}" for number in range(20))
    shop.exports.send_many(f"export {number}" for number in range(12))
    eventually(lambda: (len(shop.done("mail")), len(shop.done("export"))), (20, 12), within_s=90)

    mails, exports = shop.done("mail"), shop.done("export")
    times_ms = sorted(int(each["ApproximateFirstReceiveTimestamp"]) for each in mails)
    for (first, first_ms), (last, last_ms) in combinations(enumerate(times_ms), 2):
        # A lease is dated after its token was taken, so the first token lies outside the period.
        assert last - first <= BURST + PER_SECOND * (last_ms - first_ms) / 1000
    running = [
        sum(other["began_ms"] <= each["began_ms"] < other["ended_ms"] for other in exports)
        for each in exports
    ]
    assert max(running) == MAX_IN_FLIGHT
    assert {each["ApproximateReceiveCount"] for each in mails + exports} == {"1"}


def test_a_push_consumer_keeps_to_each_groups_cap(shop):
    shop.tenants.set_group_limits("paused", paused=True)
    groups = ["paused", *"ab" * 4]
    shop.tenants.send_many(rowq.Outgoing(f"tenant {each}", group_id=each) for each in groups)
    eventually(lambda: len(shop.done("tenant")), 8, within_s=90)

    for group in "ab":
        runs = sorted((each["began_ms"], each["ended_ms"]) for each in shop.done(f"tenant {group}"))
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(runs))
    first = shop.tenants.groups()[0]
    assert (first.id, first.held_back_by) == ("paused", ("GroupPaused",))


def test_the_state_machine_moves_and_cancels_a_flood(shop, queue_name):
    features = {"GroupMaxInFlight": 1, "DeduplicationWindowSeconds": 300}
    queue, aside = (shop.client.create_queue(f"{queue_name}-{n}", **features) for n in "ab")
    for group in ("moved", "cancelled", "kept"):
        queue.send("x" * 100_000, group_id=group, deduplication_id=group)

    def of(group):
        return {"attributes": {"MessageGroupId": [group]}}

    assert queue.move(aside, filter=of("moved")).wait(60).moved == 1
    assert queue.cancel_matching(of("cancelled")).wait(60).moved == 1
    assert [each.group_id for each in [*queue.peek(), *aside.peek()]] == ["kept", "moved"]


def test_the_services_functions_had_every_right_that_these_needed(shop, deployment):
    deployment.tick()
    for construct in ("ApiHandler", "PumpingPump", "PumpingDoorbell", "RedriveHandler", "Tick"):
        # Earlier tests share the deployment, and take rights away from it on purpose.
        log = log_of(deployment.resource("AWS::Logs::LogGroup", construct), shop.opened_ms)
        assert "START RequestId" in log
        assert "not authorized" not in log
