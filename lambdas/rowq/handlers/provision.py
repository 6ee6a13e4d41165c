"""The function behind the CloudFormation custom resources."""

import json
from typing import Any
from urllib.request import Request, urlopen

from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.handlers.provisioning import (
    ResourceType,
    consumers,
    cron_jobs,
    grants,
    keys,
    queues,
    subscriptions,
    tables,
    topics,
    webhooks,
)
from rowq.handlers.provisioning.requests import respond
from rowq.handlers.shared.runtime import engine, loop
from rowq.telemetry.logs import log_invocation

# The key is what follows `Custom::Rowq` in a resource's type.
RESOURCE_TYPES: dict[str, ResourceType] = {
    "Consumer": consumers,
    "CronJob": cron_jobs,
    "Grant": grants,
    "Key": keys,
    "Queue": queues,
    "Subscription": subscriptions,
    "Tables": tables,
    "Topic": topics,
    "Webhook": webhooks,
}

RESPONSE_TIMEOUT_S = 15


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    within_s = context.get_remaining_time_in_millis() / 1000 - RESPONSE_TIMEOUT_S
    response = loop.run_until_complete(respond(engine, RESOURCE_TYPES, event, within_s=within_s))
    # The URL is signed for an empty content type. If this call fails, Lambda retries the event.
    headers = {"Content-Type": ""}
    put = Request(event["ResponseURL"], json.dumps(response).encode(), headers, method="PUT")
    urlopen(put, timeout=RESPONSE_TIMEOUT_S).close()
