"""The function that delivers a queue's messages to a function or a webhook, until none is left."""

import logging
import os
from functools import cache, partial
from random import Random
from typing import TYPE_CHECKING, Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.handlers.shared.runtime import engine, loop, session
from rowq.protocol import Traffic
from rowq.pump.batch import SLACK_S
from rowq.pump.consumers import WEBHOOK, Consumers
from rowq.pump.invoker import Invoker
from rowq.pump.run import PumpRun
from rowq.pump.starter import PumpRequest
from rowq.telemetry.logs import log_invocation
from rowq.telemetry.request_metrics import publish_pump_metrics

if TYPE_CHECKING:
    from rowq.pump.webhooks.run import WebhookPumps

log = logging.getLogger(__name__)

rng = Random()
consumers = Consumers(engine, rng)


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    request = PumpRequest(*(event[name] for name in PumpRequest._fields))
    log.info("Pumping", extra={"queue": request.queue, "consumer": request.function_arn})
    if request.function_arn == WEBHOOK:
        pumps, traffic = _webhook_pumps(), Traffic()
        running = pumps.run(request, traffic, for_ms=context.get_remaining_time_in_millis())
        loop.run_until_complete(publish_pump_metrics(running, request.queue, traffic))
    elif consumer := loop.run_until_complete(consumers.find(request.queue, request.function_arn)):
        function = partial(_invoker(consumer.settings.timeout_s).call, consumer.function_arn)
        pump = PumpRun(engine, consumer, function, request.ticket, rng)
        running = pump.run(for_ms=context.get_remaining_time_in_millis())
        loop.run_until_complete(publish_pump_metrics(running, request.queue, pump.traffic))


@cache
def _webhook_pumps() -> "WebhookPumps":
    """A pump that only invokes functions starts sooner without these."""
    from rowq.handlers.shared.webhooks import webhooks
    from rowq.pump.webhooks.run import WebhookPumps
    from rowq.store.payloads.s3 import S3Payloads

    return WebhookPumps(engine, webhooks, S3Payloads(os.environ["ROWQ_BUCKET"], session))


@cache
def _invoker(timeout_s: int) -> Invoker:
    return Invoker(session, read_timeout_s=timeout_s + SLACK_S)
