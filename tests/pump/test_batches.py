"""What a function is given, and what becomes of its answer."""

import asyncio
import hashlib
import json

import pytest
from aws_lambda_powertools.utilities import batch as powertools
from aws_lambda_powertools.utilities.data_classes import SQSEvent

from rowq.engine import Attribute
from rowq.engine.base.errors import InvalidParameterValue
from rowq.pump.settings import Settings
from rowq_cli.cost.billing import Bill
from tests.pump.lambdas import Platform, arn, report, throw
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms, true_ms

FIFO = "jobs.fifo"


def once(answer):
    """Answer the first call so, and the others with success."""
    answers = [answer]
    return lambda call: answers.pop()(call) if answers else None


@simulated
async def test_a_record_has_the_members_of_lambdas_sqs_event():
    platform = Platform()
    function = await platform.consumer(FIFO)
    attributes = {"n": Attribute("Number", "7"), "raw": Attribute("Binary", b"\x00\xff")}
    await platform.send("héllo", queue=FIFO, group_id="g", attributes=attributes)
    await pass_ms(1_000)

    [record] = SQSEvent(function.calls[0].event).records
    lists = {"stringListValues": [], "binaryListValues": []}
    assert record.raw_event == {
        "messageId": record.message_id,
        "receiptHandle": record.receipt_handle,
        "body": "héllo",
        "attributes": {
            "ApproximateReceiveCount": "1",
            "SentTimestamp": record.attributes.sent_timestamp,
            "SenderId": "sender",
            "ApproximateFirstReceiveTimestamp": (
                record.attributes.approximate_first_receive_timestamp
            ),
            "SequenceNumber": record.attributes.sequence_number,
            "MessageGroupId": "g",
            "MessageDeduplicationId": hashlib.sha256("héllo".encode()).hexdigest(),
        },
        "messageAttributes": {
            "n": {"stringValue": "7", "dataType": "Number", **lists},
            "raw": {"binaryValue": "AP8=", "dataType": "Binary", **lists},
        },
        "md5OfMessageAttributes": record["md5OfMessageAttributes"],
        "md5OfBody": hashlib.md5("héllo".encode()).hexdigest(),
        "eventSource": "aws:sqs",
        "eventSourceARN": arn(FIFO),
        "awsRegion": "eu-west-1",
    }
    assert await platform.left(FIFO) == 0


@simulated
async def test_what_powertools_reports_is_retried_alone_and_then_dead_lettered():
    def handle(call):
        processor = powertools.BatchProcessor(
            powertools.EventType.SQS, raise_on_entire_batch_failure=False
        )
        return powertools.process_partial_response(
            call.event, lambda record: 1 / int(record.body), processor
        )

    platform = Platform()
    await platform.engine.create_queue("dead", {}, {})
    policy = json.dumps({"deadLetterTargetArn": arn("dead"), "maxReceiveCount": 3})
    attributes = {"VisibilityTimeout": 5, "RedrivePolicy": policy}
    function = await platform.consumer("jobs", handle, attributes=attributes, reports_failures=True)
    await platform.send(1, 0, 2)
    await pass_ms(20_000)

    assert [call.bodies for call in function.calls] == [["1", "0", "2"], ["0"], ["0"]]
    assert 5_000 <= function.calls[1].at_ms - function.calls[0].at_ms < 6_000
    assert (await platform.left(), await platform.left("dead")) == (0, 1)


SUCCESSES = [b"", None, {}, {"batchItemFailures": []}, {"batchItemFailures": None}, {"code": 200}]
FAILURES = [
    b"{",
    b"\xff",
    b"[" * 100_000,
    "done",
    [],
    {"batchItemFailures": ""},
    {"batchItemFailures": {}},
    *({"batchItemFailures": [each]} for each in [None, "id", {}, {"ItemId": "id"}]),
    *({"batchItemFailures": [{"itemIdentifier": each}]} for each in ["", None, "other", [], 1]),
]


@pytest.mark.parametrize(
    ("answer", "reports_failures", "left"),
    [(each, True, 0) for each in SUCCESSES]
    + [(each, True, 2) for each in FAILURES]
    + [(b"{", False, 0)],
    ids=lambda value: repr(value)[:60],
)
@simulated
async def test_an_answer_settles_the_whole_batch_by_lambdas_rules(answer, reports_failures, left):
    platform = Platform()
    await platform.consumer("jobs", lambda call: answer, reports_failures=reports_failures)
    await platform.send("a", "b")
    await pass_ms(1_000)
    assert await platform.left() == left


@simulated
async def test_a_batch_that_threw_comes_back_after_the_visibility_timeout_and_the_backoff():
    platform = Platform()
    backoff = json.dumps({"initialSeconds": 10, "multiplier": 2, "maximumSeconds": 60})
    attributes = {"VisibilityTimeout": 3, "RetryBackoff": backoff}
    function = await platform.consumer("jobs", once(throw), attributes=attributes, window_s=2)
    await platform.send("a", "b")
    await pass_ms(25_000)

    first, second = function.calls
    assert (second.bodies, second.receives) == (["a", "b"], [2, 2])
    assert 15_000 <= second.at_ms - first.at_ms < 16_500
    assert await platform.left() == 0


@simulated
async def test_no_lease_lapses_in_a_window_or_a_call_longer_than_the_visibility_timeout():
    platform = Platform()
    function = await platform.consumer(
        takes_ms=9_000, attributes={"VisibilityTimeout": 1}, batch_size=100, window_s=30
    )
    began_ms = true_ms()
    for number in range(5):
        await platform.send(number)
        await pass_ms(5_000)
    for _ in range(20):
        assert await platform.engine.receive("jobs") == []
        await pass_ms(1_000)

    [call] = function.calls
    assert (call.bodies, call.receives) == (list("01234"), [1] * 5)
    assert 30_000 <= call.at_ms - began_ms < 31_000
    assert await platform.left() == 0


@simulated
async def test_steady_traffic_fills_windowed_batches_without_lost_races():
    platform = Platform()
    function = await platform.consumer(batch_size=10, window_s=1)
    platform.world.cloud.bill = Bill()
    async with asyncio.TaskGroup() as sends:
        for number in range(500):
            sends.create_task(platform.send(number))
            await pass_ms(10)
    await pass_ms(3_000)
    assert len(function.bodies) == 500
    # One write each to send, lease and delete, and a few for the pump's concurrency lease.
    assert platform.world.cloud.bill.write_units < 3.05 * 500


@simulated
async def test_a_full_batch_does_not_wait_for_its_window():
    platform = Platform()
    function = await platform.consumer(batch_size=1_005, window_s=300)
    await platform.send(*range(1_010))
    await pass_ms(3_000)
    assert [len(call.bodies) for call in function.calls] == [1_005]


@simulated
async def test_an_event_stays_within_six_megabytes_however_its_text_swells():
    platform = Platform()
    function = await platform.consumer(batch_size=100, window_s=2)
    bodies = ['"' * 500_000] * 6 + ["\n" * 2**20] * 3 + ["😀" * 2**18]
    await platform.send(*bodies)
    await pass_ms(10_000)

    assert 5 * 2**20 < max(call.size_bytes for call in function.calls) <= 6 * 2**20
    assert sorted(function.bodies) == sorted(bodies)
    assert {count for call in function.calls for count in call.receives} == {1}


@simulated
async def test_a_message_that_matches_no_filter_is_deleted_unseen():
    platform = Platform()
    filters = ('{"body": {"kind": ["mail"]}}', '{"body": [{"prefix": "ERROR"}]}')
    function = await platform.consumer(filters=filters)
    await platform.send(*["noise"] * 25, '{"kind": "mail"}', '{"kind": "fax"}', "ERROR 1")
    await pass_ms(2_000)

    assert sorted(function.bodies) == ["ERROR 1", '{"kind": "mail"}']
    assert await platform.left() == 0


@simulated
async def test_groups_run_side_by_side_and_each_in_order():
    platform = Platform()
    function = await platform.consumer(FIFO, takes_ms=1_000, batch_size=2)
    for group in "abc":
        await platform.send(*(f"{group}{n}" for n in range(6)), queue=FIFO, group_id=group)
    await pass_ms(4_000)

    assert function.most_running == 3
    for group in "abc":
        assert [body[1] for body in function.bodies if body[0] == group] == list("012345")


@simulated
async def test_a_message_behind_a_failed_one_of_its_group_waits_and_loses_no_receive():
    platform = Platform()
    function = await platform.consumer(
        FIFO,
        once(lambda call: report(call, "a1")),
        attributes={"VisibilityTimeout": 5, "Paused": "true"},
        reports_failures=True,
    )
    await platform.send("a0", "a1", "a2", queue=FIFO, group_id="a")
    await platform.send("b0", queue=FIFO, group_id="b")
    await platform.engine.set_attributes(FIFO, {"Paused": "false"})
    await pass_ms(70_000)

    first, second = function.calls
    assert sorted(first.bodies) == ["a0", "a1", "a2", "b0"]
    assert (second.bodies, second.receives) == (["a1", "a2"], [2, 1])
    assert await platform.left(FIFO) == 0


@pytest.mark.parametrize(
    ("settings", "fifo", "reason"),
    [
        ({"batch_size": 0}, False, "batch size must be a whole number from 1 to 10000"),
        ({"batch_size": 10_001, "window_s": 1}, False, "from 1 to 10000, not 10001"),
        ({"batch_size": 11}, False, "needs a batching window"),
        ({"batch_size": 11}, True, "at most 10"),
        ({"window_s": 1}, True, "no batching window"),
        ({"window_s": 301}, False, "from 0 to 300"),
        ({"window_s": 0.5}, False, "whole number"),
        ({"max_concurrency": 1_001}, False, "from 1 to 1000"),
        ({"filters": ('{"body": ["a"]}',) * 11}, False, "number of filters"),
        ({"filters": ("{",)}, False, "JSON"),
    ],
)
def test_settings_that_lambda_would_refuse_are_refused(settings, fifo, reason):
    with pytest.raises(InvalidParameterValue, match=reason):
        Settings(**settings).check(fifo=fifo)
