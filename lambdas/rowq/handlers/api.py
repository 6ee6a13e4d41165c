"""The function behind the endpoints."""

import os
from typing import Any

from rowq.handlers.shared.cold_start import without_garbage_collection

with without_garbage_collection():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from rowq.handlers.http import endpoints, gateway
    from rowq.handlers.shared.runtime import engine, loop, session
    from rowq.telemetry.logs import log_invocation, logger
    from rowq.telemetry.request_metrics import RequestMetrics

    for_keys, for_roles = endpoints.for_keys_and_roles(engine, session)

metrics = RequestMetrics(engine)
key_api_id = os.environ["ROWQ_KEY_API_ID"]


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    logger.set_correlation_id(event["requestContext"]["requestId"])
    # AWS sets `apiId` itself, so a caller cannot forge it with a header, host or path. Any other
    # id is that of the IAM endpoint or the function URL.
    service = for_keys if event["requestContext"]["apiId"] == key_api_id else for_roles
    return loop.run_until_complete(gateway.respond(service, metrics, event, context))
