"""The job that reports subscriptions whose queue has been deleted, whoever publishes to them."""

import logging

from rowq.engine import Engine
from rowq.telemetry.metrics import Metric, publish

log = logging.getLogger(__name__)


async def publish_topic_gauges(engine: Engine) -> None:
    """A healthy topic publishes nothing, because every metric is billed."""
    for topic, queues in (await engine.topics.deleted_queues()).items():
        log.warning("Topic %s has subscriptions of deleted queues: %s", topic, ", ".join(queues))
        publish([Metric("NumberOfSubscriptionsWithoutQueue", [len(queues)])], topic=topic)
