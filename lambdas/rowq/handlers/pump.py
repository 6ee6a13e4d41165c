"""The function that delivers a queue's messages to one push consumer, until none are left."""

import logging
from functools import cache, partial
from random import Random
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.handlers.shared.runtime import engine, loop, session
from rowq.pump.batch import SLACK_S
from rowq.pump.consumers import Consumers
from rowq.pump.invoker import Invoker
from rowq.pump.run import PumpRun
from rowq.pump.starter import PumpRequest
from rowq.telemetry.logs import log_invocation
from rowq.telemetry.request_metrics import publish_pump_metrics

log = logging.getLogger(__name__)

rng = Random()
consumers = Consumers(engine, rng)


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    request = PumpRequest(*(event[name] for name in PumpRequest._fields))
    log.info("Pumping", extra={"queue": request.queue, "consumer": request.function_arn})
    consumer = loop.run_until_complete(consumers.find(request.queue, request.function_arn))
    if consumer:
        function = partial(_invoker(consumer.settings.timeout_s).call, consumer.function_arn)
        pump = PumpRun(engine, consumer, function, request.ticket, rng)
        running = pump.run(for_ms=context.get_remaining_time_in_millis())
        loop.run_until_complete(publish_pump_metrics(running, request.queue, pump.traffic))


@cache
def _invoker(timeout_s: int) -> Invoker:
    return Invoker(session, read_timeout_s=timeout_s + SLACK_S)
