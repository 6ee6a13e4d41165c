"""A move task's executions: their start, their steps, and the tick's watch over them."""

import json

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import EndpointConnectionError

from rowq.engine import Order, Outgoing, Status
from rowq.jobs.move_executions import EXECUTION_MS, START_TIMEOUT_MS, STEP_MS
from tests.handlers.events import ACCOUNT, MACHINE, Context, json_event

DEAD_ARN = f"arn:aws:sqs:us-east-1:{ACCOUNT}:dead"


class Machine:
    """Answers for Step Functions."""

    def __init__(self):
        self.inputs, self.statuses = {}, {}
        self.starts = self.describes = True

    def start(self, params, **_):
        members = json.loads(params["body"])
        assert members["stateMachineArn"] == MACHINE
        if not self.starts:
            return self._refusal("ExecutionLimitExceeded")
        if members["name"] in self.inputs:
            return self._refusal("ExecutionAlreadyExists")
        self.inputs[members["name"]] = json.loads(members["input"])
        self.statuses[members["name"]] = "RUNNING"
        return AWSResponse("", 200, {}, None), {}

    def describe(self, params, **_):
        if not self.describes:
            raise EndpointConnectionError(endpoint_url=params["url"])
        executions, _, name = json.loads(params["body"])["executionArn"].rpartition(":")
        assert executions == f"arn:aws:states:us-east-1:{ACCOUNT}:execution:redrive"
        if name not in self.statuses:
            return self._refusal("ExecutionDoesNotExist")
        return AWSResponse("", 200, {}, None), {"status": self.statuses[name]}

    def _refusal(self, code):
        return AWSResponse("", 400, {}, None), {"Error": {"Code": code}}


@pytest.fixture
def machine(session):
    machine = Machine()
    session.events.register("before-call.sfn.StartExecution", machine.start)
    session.events.register("before-call.sfn.DescribeExecution", machine.describe)
    return machine


class Site:
    """The tick and the step, and three dead letters."""

    def __init__(self, load, runtime, clock):
        self._tick, self._step = load("tick", clock), load("redrive", clock)
        self.engine, self.run = runtime().engine, runtime().loop.run_until_complete
        policy = json.dumps({"deadLetterTargetArn": DEAD_ARN, "maxReceiveCount": 1})
        self.run(self.engine.create_queue("dead", {}, {}))
        self.run(self.engine.create_queue("jobs", {"RedrivePolicy": policy}, {}))
        self.run(self.engine.send("dead", 3 * [Outgoing("letter")], sender_id="test"))
        clock.advance(1)

    def start(self):
        """As a sidecar does, with no execution."""
        self._id = self.run(self.engine.moves.start("dead", Order("jobs", per_second=1))).id
        return self._id

    def task(self):
        return self.run(self.engine.moves.get("dead", self._id))

    def tick(self):
        self._tick({}, Context())

    def step(self, state):
        return self._step(state, Context())


@pytest.fixture
def site(load, runtime, machine, clock):
    return Site(load, runtime, clock)


@pytest.mark.parametrize("starts", [True, False])
def test_a_task_gets_one_execution_from_the_api_or_else_from_the_tick(
    site, load, machine, clock, starts
):
    machine.starts = starts
    members = {"SourceArn": DEAD_ARN, "DestinationArn": DEAD_ARN.replace("dead", "jobs")}
    answer = load("api", clock)(json_event("StartMessageMoveTask", members), Context())
    assert (answer["statusCode"], len(machine.inputs)) == (200, int(starts))

    machine.starts = True
    site.tick()
    site.tick()
    [state] = machine.inputs.values()
    ended = {"status": "COMPLETED", "moved": 3, "more": False}
    assert site.step(state) == state | ended


def test_a_task_is_handed_to_a_new_execution_each_day_and_goes_on_where_it_was(
    site, machine, clock
):
    task_id = site.start()
    site.tick()
    clock.advance(EXECUTION_MS - 500)
    last = site.step(machine.inputs[f"{task_id}-0"])
    assert (last["status"], last["moved"], last["more"]) == ("RUNNING", 1, False)
    machine.statuses[f"{task_id}-0"] = "SUCCEEDED"

    site.tick()
    assert machine.inputs[f"{task_id}-1"]["until_ms"] == last["until_ms"] + EXECUTION_MS
    assert site.step(machine.inputs[f"{task_id}-1"])["moved"] == 3
    site.tick()
    assert len(machine.inputs) == 2


def test_a_step_asks_for_another_only_after_its_full_time(site, machine, clock, monkeypatch):
    """The count of an execution's events rests on this."""
    site.start()
    site.tick()
    [state] = machine.inputs.values()
    # Each pause between two messages now takes a whole step's time.
    monkeypatch.setattr(clock, "sleep", lambda _, sleep=clock.sleep: sleep(STEP_MS))
    began_ms = clock.now_ms()

    state = site.step(state)
    assert (state["more"], state["moved"], clock.now_ms() - began_ms) == (True, 2, STEP_MS)
    assert site.step(state)["moved"] == 3


@pytest.mark.parametrize("status", ["FAILED", "TIMED_OUT", "ABORTED"])
def test_a_task_fails_once_its_execution_has_died(site, machine, status):
    task_id = site.start()
    site.tick()
    machine.statuses[f"{task_id}-0"] = status
    site.tick()
    task = site.task()
    assert (task.status, task.failure) == (Status.FAILED, f"Its execution ended as {status}.")
    assert site.start() != task_id


def test_a_task_fails_if_its_execution_keeps_refusing_to_start(site, machine, clock):
    machine.starts = False
    site.start()
    clock.advance(START_TIMEOUT_MS - 1)
    site.tick()
    assert site.task().status is Status.RUNNING
    clock.advance(1)
    site.tick()
    assert site.task().failure == "Its execution could not be started."


def test_a_task_ends_when_its_queue_is_deleted(site):
    site.start()
    site.run(site.engine.delete_queue("dead"))
    site.tick()
    assert site.run(site.engine.moves.under_way()) == []


def test_a_tick_that_cannot_see_the_executions_fails_itself_and_no_task(site, machine, clock, logs):
    site.start()
    site.tick()
    machine.describes = False
    clock.advance(2 * START_TIMEOUT_MS)
    with pytest.raises(RuntimeError, match=r"These jobs failed: moves$"):
        site.tick()
    assert site.task().status is Status.RUNNING
    assert "EndpointConnectionError" in logs.getvalue()
