"""The state machine's definition, and the limits of Step Functions."""

import json
import math
import subprocess

import pytest

from rowq.jobs.move_executions import EXECUTION_MS, STEP_MS
from tests.rig.cdk import PROJECT
from tests.stack.templates import properties, rights, short

HISTORY_EVENTS = 25_000
YEAR_S = 365 * 86_400
FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:step"


@pytest.fixture(scope="module")
def definition(resources):
    [machine] = properties(resources("AWS::StepFunctions::StateMachine"))
    return json.loads(
        short(machine["DefinitionString"]).replace("RedriveHandlerFunction.Arn", FUNCTION)
    )


def is_valid(definition):
    validator = [PROJECT / "node_modules/.bin/asl-validator", "--json-definition"]
    return subprocess.run([*validator, json.dumps(definition)]).returncode == 0


def test_asl_validator_accepts_the_definition(definition):
    assert is_valid(definition)
    assert not is_valid(definition | {"StartAt": "Nowhere"})


def test_ten_million_messages_at_one_a_second_stay_within_every_limit(definition, resources):
    [retry] = definition["States"]["Advance"]["Retry"]
    # Entering and leaving the task and the choice; scheduled, started and ended for each attempt.
    events_a_step = 4 + 3 * (1 + retry["MaxAttempts"])
    # Starting and ending; entering and leaving the last state.
    events_around = 4

    def events(duration_ms):
        # Only the last step of an execution returns early: see the tests of the handler.
        return events_around + events_a_step * (math.ceil(duration_ms / STEP_MS) + 1)

    task_ms = 10_000_000 * 1000
    assert events(task_ms) == 1_433_409 > HISTORY_EVENTS
    assert math.ceil(task_ms / EXECUTION_MS) == 116
    assert events(EXECUTION_MS) == 12_431 < HISTORY_EVENTS

    [step] = [
        each
        for each in properties(resources("AWS::Lambda::Function"))
        if each["Handler"] == "rowq.handlers.redrive.handler"
    ]
    assert step["Timeout"] > STEP_MS / 1000
    pauses_s = sum(
        min(retry["IntervalSeconds"] * retry["BackoffRate"] ** n, retry["MaxDelaySeconds"])
        for n in range(retry["MaxAttempts"])
    )
    assert (retry["ErrorEquals"], pauses_s) == (["States.ALL"], 846)
    assert EXECUTION_MS / 1000 + step["Timeout"] + pauses_s < definition["TimeoutSeconds"] < YEAR_S


def test_the_tick_runs_each_minute_and_may_start_and_watch_only_this_machine(resources):
    [rule] = properties(resources("AWS::Events::Rule"))
    assert rule["ScheduleExpression"] == "rate(1 minute)"
    assert [short(target["Arn"]) for target in rule["Targets"]] == ["TickHandlerFunction.Arn"]
    assert {right for right in rights(resources, "Tick") if right[0].startswith("states:")} == {
        ("states:StartExecution", "RedriveMachine"),
        (
            "states:DescribeExecution",
            "arn:Partition:states:Region:AccountId:execution:RedriveMachine.Name:*",
        ),
    }
