"""The function that the state machine calls for each step of a move task."""

import logging
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.handlers.shared.runtime import engine, loop
from rowq.jobs.move_executions import STEP_MS
from rowq.telemetry.logs import log_invocation

log = logging.getLogger(__name__)


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    for_ms = min(STEP_MS, event["until_ms"] - engine.clock.now_ms())
    step = engine.moves.advance(event["source"], event["task"], for_ms=for_ms)
    task = loop.run_until_complete(step)
    progress = {"status": task.status.value, "moved": task.moved}
    log.info("Advanced", extra={"queue": task.source, "task": task.id, **progress})
    more = task.is_under_way and engine.clock.now_ms() < event["until_ms"]
    return event | progress | {"more": more}
