"""The function that runs the background jobs, once a minute."""

import os
from typing import Any

from rowq.handlers.chores import gauges, moves, pumps
from rowq.handlers.context import Context
from rowq.handlers.runtime import engine, loop, session
from rowq.jobs import Host, background_jobs, run_concurrently
from rowq.store.payloads.s3 import S3Payloads

# Time to say which job ran late before Lambda ends the invocation.
MARGIN_MS = 2_000

host = Host(
    moves.executions.watch,
    S3Payloads(os.environ["ROWQ_BUCKET"], session),
    start_pumps=pumps.run,
    publish_gauges=gauges.run,
)
jobs = background_jobs(engine, host)


def handler(event: dict[str, Any], context: Context) -> None:
    within_s = (context.get_remaining_time_in_millis() - MARGIN_MS) / 1000
    if failed := loop.run_until_complete(run_concurrently(engine, jobs, within_s=within_s)):
        raise RuntimeError(f"These jobs failed: {', '.join(failed)}")
