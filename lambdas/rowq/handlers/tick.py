"""The function that runs the background jobs, once a minute."""

import os
from functools import partial
from typing import Any

from aws_lambda_powertools.metrics.functions import is_metrics_disabled
from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.handlers.shared.pump_starter import starter
from rowq.handlers.shared.runtime import engine, loop, session
from rowq.jobs import Host, background_jobs, run_concurrently
from rowq.jobs.move_executions import MoveExecutions
from rowq.jobs.queue_gauges import QueueGauges
from rowq.jobs.topic_gauges import publish_topic_gauges
from rowq.store.payloads.s3 import S3Payloads
from rowq.telemetry.logs import log_invocation

# Leaves time to log which job timed out before Lambda ends the invocation.
MARGIN_MS = 2_000

host = Host(
    MoveExecutions(engine, session, os.environ["ROWQ_REDRIVE_MACHINE"]).watch,
    S3Payloads(os.environ["ROWQ_BUCKET"], session),
    start_pumps=starter.start_for_all,
    publish_gauges=None if is_metrics_disabled() else QueueGauges(engine).run,
    publish_topic_gauges=None if is_metrics_disabled() else partial(publish_topic_gauges, engine),
    cron_wait_ms=65_000,
)
jobs = background_jobs(engine, host)


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    within_s = (context.get_remaining_time_in_millis() - MARGIN_MS) / 1000
    if failed := loop.run_until_complete(run_concurrently(engine, jobs, within_s=within_s)):
        raise RuntimeError(f"These jobs failed: {', '.join(failed)}")
