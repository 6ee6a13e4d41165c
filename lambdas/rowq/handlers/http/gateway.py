"""Turning an API Gateway event (HTTP API, payload 2.0) into a request, and its response back."""

import asyncio
import logging
import time
from base64 import b64decode
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.access import AccessError, Verified
from rowq.protocol import Failure, Request, Response, Service, error_response
from rowq.telemetry.metrics import increment
from rowq.telemetry.request_metrics import RequestMetrics

log = logging.getLogger(__name__)

# API Gateway times out 30 s after a request arrives, and that includes a cold start.
RESPONSE_DEADLINE_MS = 27_000
# Leaves time to respond before Lambda ends the invocation.
MARGIN_MS = 1_000

TRACE = "x-amzn-trace-id"

OUT_OF_TIME = Failure("ServiceUnavailable", "The request ran out of time. Try again.")
DENIALS = {error.__name__ for error in AccessError.__subclasses__()}


async def respond(
    service: Service, metrics: RequestMetrics, event: dict[str, Any], context: LambdaContext
) -> dict[str, Any]:
    request = _request(event)
    try:
        async with asyncio.timeout(_time_left_ms(event, context) / 1000):
            response = await service.handle(request)
    except TimeoutError:
        log.warning(OUT_OF_TIME.message)
        response = error_response(request, OUT_OF_TIME)
    _log_outcome(response)
    await metrics.record(response)
    # The body is sent as text. Escaping can make 1 MiB five times larger, which in base64 would
    # exceed Lambda's limit of 6 MB.
    return {
        "statusCode": response.status,
        "headers": response.headers,
        "body": response.body.decode(),
        "isBase64Encoded": False,
    }


def _request(event: dict[str, Any]) -> Request:
    body = event.get("body", "")
    return Request(
        method=event["requestContext"]["http"]["method"],
        path=event["rawPath"],
        query=event["rawQueryString"],
        headers=_without_gateway_trace(event["headers"]),
        body=b64decode(body) if event["isBase64Encoded"] else body.encode(),
        scheme="https",
        verified=_verified_caller(event),
    )


def _verified_caller(event: dict[str, Any]) -> Verified | None:
    identity = (event["requestContext"].get("authorizer") or {}).get("iam") or {}
    return Verified(identity["userArn"], identity["userId"]) if identity.get("userArn") else None


def _without_gateway_trace(headers: dict[str, str]) -> dict[str, str]:
    """Remove API Gateway's own trace, which would otherwise become the message's AWSTraceHeader.

    The gateway adds a bare Root to a request that has no trace, and adds Self to one that has. A
    trace is the sender's if it has more fields than Root, or if the sender signed the header.
    """
    others = {name: value for name, value in headers.items() if name != TRACE}
    fields = [each for each in headers.get(TRACE, "").split(";") if not each.startswith("Self=")]
    if len(fields) > 1 or (TRACE in headers and TRACE in headers.get("authorization", "")):
        return others | {TRACE: ";".join(fields)}
    return others


def _time_left_ms(event: dict[str, Any], context: LambdaContext) -> float:
    waited_ms: float = time.time() * 1000 - event["requestContext"]["timeEpoch"]
    return min(RESPONSE_DEADLINE_MS - waited_ms, context.get_remaining_time_in_millis() - MARGIN_MS)


def _log_outcome(response: Response) -> None:
    fields = {
        "action": response.action,
        "queue": response.queue,
        "status": response.status,
        "error": response.error,
        "request_id": response.headers["x-amzn-requestid"],
    }
    if response.error is None:
        # API Gateway already logs every request, and each line is billed.
        log.debug("Served", extra=fields)
    elif response.status >= 500 or response.error == "RequestThrottled":
        log.error("Failed", extra=fields)
        increment("Faults")
        if response.error == "RequestThrottled":
            increment("StorageThrottles")
    else:
        log.info("Refused", extra=fields)
        if response.error in DENIALS:
            increment("Denied")
