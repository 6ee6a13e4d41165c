"""Declaring a cron job with the constructs."""

import json
import subprocess
import sys

import pytest
from aws_cdk import App, Stack
from aws_cdk.assertions import Template

import rowq_cdk
from rowq_cdk import asset


@pytest.fixture
def queue():
    stack = Stack(App(), "App")
    return rowq_cdk.Queue(stack, "Jobs", service=rowq_cdk.Service(stack, "Rowq"), queue_name="jobs")


def test_a_job_is_declared_after_its_queue(queue):
    queue.add_cron_job("daily", expression="@daily", body="hi", attributes={"a": "b"}, priority=1)
    template = Template.from_stack(Stack.of(queue))
    [resource] = template.find_resources("Custom::RowqCronJob").values()
    assert set(template.find_resources("Custom::RowqQueue")) <= set(resource["DependsOn"])
    job = json.loads(resource["Properties"]["Settings"])["job"]
    assert job["attributes"] == {"a": ["String", "b"], "rowq.priority": ["Number", "1"]}
    with pytest.raises(ValueError, match="can never fire"):
        queue.add_cron_job("never", expression="0 0 30 2 *", body="hi")


def test_the_functions_code_has_its_own_time_zones():
    program = (
        "from rowq.engine.cron.schedule import parse_schedule;"
        "print(parse_schedule('0 9 * * *', 'Asia/Tokyo').after(1))"
    )
    command = [sys.executable, "-S", "-B", "-c", program]
    alone = {"PYTHONPATH": str(asset.folder()), "PYTHONTZPATH": ""}
    assert subprocess.check_output(command, env=alone, text=True) == "86400000\n"
