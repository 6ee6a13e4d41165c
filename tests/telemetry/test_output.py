"""What a function writes to its standard output, which Lambda sends to CloudWatch."""

import json
import subprocess
import sys
from datetime import datetime

import pytest

from tests.handlers.events import Context
from tests.rig.cdk import PROJECT

FUNCTION = """
import logging

# Lambda's runtime gives the root logger a handler of its own.
logging.basicConfig()

from rowq.engine.base.background_errors import BackgroundErrors
from rowq.telemetry.logs import log_invocation
from rowq.telemetry.metrics import Metric, publish
from tests.handlers.events import Context

@log_invocation
def handler(event, context):
    logging.getLogger("rowq.protocol").debug("Detail")
    BackgroundErrors().report("jobs", "count", OSError("Denied."))
    publish([Metric("Sent", [2])], queue="jobs")

handler({"body": "confidential"}, Context())
"""


def output(**environment):
    result = subprocess.run(
        [sys.executable, "-c", FUNCTION],
        cwd=PROJECT,
        env={"ROWQ_DEPLOYMENT": "staging", **environment},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_record_of_the_engine_is_written_once_in_powertools_format_with_its_fields():
    line, _ = output()
    assert (line["service"], line["queue"], line["activity"]) == ("rowq", "jobs", "count")
    assert (line["function_request_id"], line["cold_start"]) == (Context.aws_request_id, True)
    assert datetime.fromisoformat(line["timestamp"]).tzinfo


def test_the_level_is_the_functions_application_log_level():
    assert output(AWS_LAMBDA_LOG_LEVEL="DEBUG")[0]["message"] == "Detail"


@pytest.mark.parametrize(
    "variable", [{"POWERTOOLS_LOGGER_LOG_EVENT": "true"}, {"POWERTOOLS_SERVICE_NAME": "shop"}]
)
def test_powertools_variables_neither_log_the_event_nor_add_a_dimension(variable):
    _, metrics = output(**variable)
    assert metrics["_aws"]["CloudWatchMetrics"] == [
        {
            "Namespace": "rowq",
            "Dimensions": [["Deployment", "QueueName"]],
            "Metrics": [{"Name": "Sent", "Unit": "Count"}],
        }
    ]
