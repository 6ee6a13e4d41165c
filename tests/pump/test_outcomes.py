"""What is recorded when a function fails, and what deferring and rejecting do to a batch."""

import gc
import json
from itertools import pairwise

import pytest

from rowq import Defer, Reject, process_records
from rowq.engine import cause_of
from rowq.pump.failures import LISTED_ERROR, from_error_payload
from tests.pump.lambdas import Platform, arn, report
from tests.rig import docs
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms

FIFO = "jobs.fifo"
on_both_queue_types = pytest.mark.parametrize("queue", ["jobs", FIFO])


class Consumed:
    """A consumer whose first batch holds all the bodies. A body's first letter is its group."""

    async def start(self, queue, handle, bodies, *, max_receives=2, trouble=(), **options):
        self.platform, self.queue, self.dead = Platform(), queue, f"dead-{queue}"
        self.engine = self.platform.engine
        await self.engine.create_queue(
            self.dead, {"FifoQueue": "true"} if queue == FIFO else {}, {}
        )
        attributes = {"VisibilityTimeout": 5, "Paused": "true"} | options.pop("attributes", {})
        if max_receives:
            policy = {"deadLetterTargetArn": arn(self.dead), "maxReceiveCount": max_receives}
            attributes["RedrivePolicy"] = json.dumps(policy)
        self.function = await self.platform.consumer(
            queue, handle, attributes=attributes, **options
        )
        vars(self.function).update(trouble)
        self.ids = {}
        for body in bodies:
            group = body[0] if queue == FIFO else None
            [self.ids[body]] = await self.platform.send(body, queue=queue, group_id=group)
            await pass_ms(2)
        await self.engine.set_attributes(queue, {"Paused": "false"})
        await self.platform.consumers.trigger(queue)
        return self

    async def failures(self, body, queue=None):
        return (await self.engine.get_message(queue or self.dead, self.ids[body])).failures

    async def left(self):
        return await self.platform.left(self.queue), await self.platform.left(self.dead)

    def receives(self, body):
        calls = [call for call in self.function.calls if body in call.bodies]
        return [call.receives[call.bodies.index(body)] for call in calls]

    def gaps_s(self):
        times_ms = [call.at_ms for call in self.function.calls]
        return [round((later - earlier) / 1000) for earlier, later in pairwise(times_ms)]


def raising(error, body=None):
    def handle(call):
        if body is None or body in call.bodies:
            raise error

    return handle


def by_record(**errors):
    def handle(record):
        if record["body"] in errors:
            raise errors[record["body"]]

    return lambda call: process_records(call.event, handle)


@on_both_queue_types
@simulated
async def test_a_dead_letter_has_the_error_the_stack_and_the_request_id(queue, caplog):
    consumed = await Consumed().start(queue, raising(RuntimeError("no card 4111")), ["a"])
    await pass_ms(20_000)

    first, second = await consumed.failures("a")
    assert first.error.startswith("RuntimeError: no card 4111\n\nRequest id: request-1\n\n  File")
    assert "raise error" in first.error
    assert ("request-2" in second.error, second.cause) == (True, "RuntimeError: no card <*>")
    assert f"Message {consumed.ids['a']} (request request-2, outcome RETRY)" in caplog.text
    assert "no card" not in caplog.text


@simulated
async def test_an_error_of_a_whole_batch_says_that_it_is_shared():
    consumed = await Consumed().start("jobs", raising(RuntimeError("bad")), ["a", "b"])
    await pass_ms(20_000)
    for body in "ab":
        failure = (await consumed.failures(body))[-1]
        assert (failure.cause, "whole batch of 2" in failure.error) == ("RuntimeError: bad", True)


@pytest.mark.parametrize(
    ("handle", "cause"),
    [
        (raising(RuntimeError("bad"), "a0"), "RuntimeError: bad"),
        # Powertools' FIFO processor also lists the messages that it skipped.
        (lambda call: report(call, *call.bodies) if "a0" in call.bodies else None, LISTED_ERROR),
        (by_record(a0=KeyError("email")), "KeyError: 'email'"),
    ],
)
@simulated
async def test_messages_behind_a_failed_one_are_not_blamed(handle, cause, caplog):
    consumed = await Consumed().start(FIFO, handle, ["a0", "a1", "a2"], reports_failures=True)
    await pass_ms(3_000)
    assert await consumed.failures("a1", FIFO) == []
    await pass_ms(20_000)

    assert [each.cause for each in await consumed.failures("a0")] == [cause, cause]
    assert consumed.receives("a2") == [1, 1, 1]
    assert await consumed.left() == (0, 1)
    assert consumed.ids["a1"] not in caplog.text


@on_both_queue_types
@simulated
async def test_a_deferred_batch_waits_and_spends_no_receive(queue):
    consumed = await Consumed().start(queue, raising(Defer(20)), ["a0", "a1"], max_receives=1)
    await pass_ms(65_000)
    assert (consumed.gaps_s(), consumed.receives("a1")) == ([20] * 3, [1] * 4)
    assert await consumed.failures("a0", queue) == []


@on_both_queue_types
@simulated
async def test_a_rejection_in_a_batch_dead_letters_only_its_own_message(queue):
    handle = raising(Reject("no such user"), "a1")
    consumed = await Consumed().start(queue, handle, ["a0", "a1", "a2", "b0"], max_receives=1)
    await pass_ms(4_000)

    assert [len(call.bodies) for call in consumed.function.calls] == [4, 1, 1, 1, 1]
    [failure] = await consumed.failures("a1")
    assert (failure.type, failure.cause, failure.receives) == ("REJECT", "no such user", 1)
    assert await consumed.left() == (0, 1)


@simulated
async def test_batches_resume_once_the_rejected_batch_has_been_sorted_out():
    handle = raising(Reject("no"), "a")
    consumed = await Consumed().start("jobs", handle, ["a", "b"], takes_ms=3_000)
    await pass_ms(5_500)
    await consumed.platform.send("c", "d")
    await pass_ms(10_000)
    assert [call.bodies for call in consumed.function.calls][3:] == [["c", "d"]]
    assert len(consumed.platform.starts) == 1


@simulated
async def test_a_rejection_that_always_outlasts_its_pump_does_not_repeat_for_ever():
    consumed = await Consumed().start(
        "jobs", raising(Reject("no")), ["a", "b"], takes_ms=60_000, timeout_s=900, max_concurrency=1
    )
    await pass_ms(300_000)
    assert await consumed.left() == (0, 2)


@on_both_queue_types
@simulated
async def test_without_a_dead_letter_queue_a_rejected_message_is_retried(queue, caplog):
    consumed = await Consumed().start(queue, raising(Reject("no")), ["a"], max_receives=0)
    await pass_ms(9_000)
    assert consumed.gaps_s() == [5]
    assert [each.cause for each in await consumed.failures("a", queue)] == ["no", "no"]
    assert "has no dead-letter queue" in caplog.text


@on_both_queue_types
@pytest.mark.parametrize("reports_failures", [True, False])
@simulated
async def test_each_record_gets_its_own_outcome(queue, reports_failures):
    handle = by_record(a=KeyError("email"), b=Defer(600), c=Reject("no such user"))
    consumed = await Consumed().start(queue, handle, "abcd", reports_failures=reports_failures)
    await pass_ms(20_000)

    assert [consumed.receives(body) for body in "abcd"] == [[1, 2], [1], [1], [1]]
    retried, [rejected] = (await consumed.failures("a"))[-1], await consumed.failures("c")
    assert retried.error.startswith("KeyError: 'email'\n\nRequest id: request-2\n\nTraceback")
    assert (rejected.type, rejected.error) == ("REJECT", "no such user\n\nRequest id: request-1")
    assert (await consumed.failures("b", queue), await consumed.left()) == ([], (1, 2))


@simulated
async def test_the_guides_handler_rejects_only_what_is_not_an_address():
    names = {}
    exec(docs.snippets("guides/consumers.md#failing-one-message-of-a-batch")[0], names)
    consumed = await Consumed().start(
        "jobs", lambda call: names["handler"](call.event, None), ["a@example.com", "b"]
    )
    await pass_ms(3_000)
    assert (await consumed.failures("b"))[0].cause == "That is not an address."
    assert await consumed.left() == (0, 1)


@on_both_queue_types
@pytest.mark.parametrize("timeout_s", [10, 600], ids=["long visibility", "long timeout"])
@pytest.mark.parametrize("chosen_s", [3, 100])
@simulated
async def test_a_time_that_a_failing_function_chose_is_kept_for_that_retry_only(
    queue, timeout_s, chosen_s
):
    backoff = json.dumps({"initialSeconds": 7, "multiplier": 1, "maximumSeconds": 7})
    consumed = await Consumed().start(
        queue,
        raising(RuntimeError("bad")),
        ["a"],
        max_receives=3,
        takes_ms=2_000,
        timeout_s=timeout_s,
        attributes={"VisibilityTimeout": 30, "RetryBackoff": backoff},
    )
    while not consumed.function.calls:
        await pass_ms(10)
    [record] = consumed.function.calls[0].event["Records"]
    await consumed.engine.change_visibility(queue, [(record["receiptHandle"], chosen_s)])
    await pass_ms(200_000)

    assert consumed.gaps_s() == pytest.approx([chosen_s + 7, 30 + 7], abs=1)
    assert [each.cause for each in await consumed.failures("a")] == ["RuntimeError: bad"] * 3


def with_details(details):
    def handle(call):
        return report(call, "a") | {
            "rowqFailures": {call.event["Records"][0]["messageId"]: details}
        }

    return handle


@simulated
async def test_a_response_can_choose_when_a_message_is_retried():
    consumed = await Consumed().start("jobs", with_details({"delaySeconds": 17}), ["a"])
    await pass_ms(25_000)
    assert consumed.gaps_s() == [17]


@pytest.mark.parametrize(
    "details",
    [
        "text",
        {"error": 1},
        {"outcome": "reject"},
        {"outcome": []},
        {"delay": 1},
        {"delaySeconds": 43_201},
        {"delaySeconds": True},
        {"outcome": "REJECT", "delaySeconds": 1},
    ],
    ids=str,
)
@simulated
async def test_a_mistake_in_one_items_details_is_recorded_on_that_item(details):
    consumed = await Consumed().start("jobs", with_details(details), ["a", "b"])
    await pass_ms(3_000)
    [failure] = await consumed.failures("a", "jobs")
    assert "An entry of rowqFailures takes" in failure.error
    assert await consumed.left() == (1, 0)


@simulated
async def test_a_message_with_details_is_not_deleted_though_it_is_not_listed():
    consumed = await Consumed().start("jobs", with_details({"error": "bad"}), ["b"])
    await pass_ms(3_000)
    [failure] = await consumed.failures("b", "jobs")
    assert "must list each key of rowqFailures" in failure.error


@on_both_queue_types
@pytest.mark.parametrize("trouble", [{"reserved": 0}, {"missing": True}, {"loses_answers": True}])
@simulated
async def test_a_function_that_cannot_be_reached_makes_no_message_look_poisonous(queue, trouble):
    consumed = await Consumed().start(queue, None, ["a"], max_receives=1, trouble=trouble)
    await pass_ms(200_000)
    assert consumed.function.refusals + len(consumed.function.calls) > 2
    assert (await consumed.failures("a", queue), await consumed.left()) == ([], (1, 0))

    vars(consumed.function).update(reserved=None, missing=False, loses_answers=False)
    await pass_ms(120_000)
    assert (set(consumed.receives("a")), await consumed.left()) == ({1}, (0, 0))


REQUEST = "96a9d320-9432-4635-aeaa-14e329e484e9"


@pytest.mark.parametrize(
    ("payload", "cause", "in_stack"),
    [
        (
            {
                "errorType": "TypeError",
                "errorMessage": "x is undefined",
                "trace": ["  at f (a.js)"],
            },
            "TypeError: x is undefined",
            "at f (a.js)",
        ),
        (
            {"errorType": "errorString", "errorMessage": "no", "stackTrace": [{"path": "main.go"}]},
            "errorString: no",
            "main.go",
        ),
        (
            {
                "errorType": "Sandbox.Timedout",
                "errorMessage": f"RequestId: {REQUEST} Error: Task timed out after 3.00 seconds",
            },
            "Sandbox.Timedout: RequestId: <*> Error: Task timed out after <*> seconds",
            "",
        ),
        ({"errorType": "Defer", "errorMessage": "later"}, "Defer: later", ""),
        ("not an object", '"not an object"', ""),
        (
            {
                "errorType": "ValueError",
                "errorMessage": "too long\n\n\ud800" + "é" * 100_000,
                "stackTrace": ['  File "outer.py"\n'] * 1_000 + ['  File "inner.py"\n'],
            },
            "ValueError: too long",
            "inner.py",
        ),
    ],
)
def test_each_runtimes_error_is_read_and_fits_in_a_failure(payload, cause, in_stack):
    failure = from_error_payload(json.dumps(payload).encode()).recorded(REQUEST, batch_size=10_000)
    assert (failure.outcome, cause_of(failure.error)) == ("RETRY", cause)
    assert in_stack in failure.error.partition(f"Request id: {REQUEST}")[2]
    assert len(failure.error.encode()) <= 4096


def test_a_response_for_thousands_of_failures_fits_in_lambdas_limit(monkeypatch):
    def fail(record):
        raise ValueError("é" * 3_000)

    monkeypatch.setattr("rowq.client.records.log.disabled", True)
    records = [{"messageId": f"{n:036}", "eventSourceARN": arn("jobs")} for n in range(2_000)]
    response = process_records({"Records": records}, fail)
    assert len(response["batchItemFailures"]) == 2_000
    assert len(json.dumps(response)) < 6_000_000


def test_an_async_handler_is_refused():
    async def handle(record): ...

    with pytest.raises(TypeError, match="ordinary function"):
        process_records({"Records": []}, handle)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_record_fails_if_a_wrapper_only_returns_an_async_handlers_coroutine():
    async def handle(record): ...

    event = {"Records": [{"messageId": "one", "eventSourceARN": "jobs"}]}
    response = process_records(event, lambda record: handle(record))
    assert response["batchItemFailures"] == [{"itemIdentifier": "one"}]
    gc.collect()
