"""The function behind both endpoints."""

import os
from typing import Any

from rowq.handlers.context import Context
from rowq.handlers.loading import without_garbage_collection

with without_garbage_collection():
    from rowq.handlers import endpoints, gateway
    from rowq.handlers.runtime import engine, loop, session, solitude

    for_keys, for_roles = endpoints.for_keys_and_roles(engine, session)

iam_api_id = os.environ["ROWQ_IAM_API_ID"]


def handler(event: dict[str, Any], context: Context) -> dict[str, Any]:
    # The gateway writes the request's context. No header, host or path has a say in it.
    service = for_roles if event["requestContext"]["apiId"] == iam_api_id else for_keys
    solitude.lasts_for(gateway.time_left_ms(event, context))
    return loop.run_until_complete(gateway.answer(engine, service, event, context))
