"""The function that feeds one consumer, for as long as there is work."""

import logging
from functools import cache, partial
from random import Random
from typing import Any

from rowq.handlers.context import Context
from rowq.handlers.metrics import Metric, publish
from rowq.handlers.runtime import engine, loop, session
from rowq.handlers.traffic import report_during
from rowq.pump.aws_lambda import Invoker
from rowq.pump.batches import SLACK_S
from rowq.pump.consumers import Consumers
from rowq.pump.doorbell import Start
from rowq.pump.shift import Shift

log = logging.getLogger(__name__)

rng = Random()
consumers = Consumers(engine, rng)


def handler(event: dict[str, Any], context: Context) -> None:
    start = Start(*(event[name] for name in Start._fields))
    log.info("Pumping", extra={"queue": start.queue, "consumer": start.function_arn})
    if consumer := loop.run_until_complete(consumers.find(start.queue, start.function_arn)):
        function = partial(_invoker(consumer.settings.timeout_s).call, consumer.function_arn)
        on_filtered = partial(_publish_filtered, start.queue)
        shift = Shift(engine, consumer, function, start.ticket, rng, on_filtered)
        work = shift.work(for_ms=context.get_remaining_time_in_millis())
        loop.run_until_complete(report_during(work, start.queue, shift.traffic))


def _publish_filtered(queue: str, count: int) -> None:
    publish([Metric("NumberOfMessagesFiltered", [count])], queue=queue)


@cache
def _invoker(timeout_s: int) -> Invoker:
    return Invoker(session, patience_s=timeout_s + SLACK_S)
