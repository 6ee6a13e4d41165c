"""Raw HTTP requests, for checks that the client library cannot express."""

import json
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlencode

from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.exceptions import BotoCoreError

import rowq
from rowq.client.payloads import http_session

TIMEOUTS_S = (5, 35)


def json_request(url: str, action: str, **members: object) -> AWSRequest:
    headers = {"content-type": "application/x-amz-json-1.0", "x-amz-target": f"AmazonSQS.{action}"}
    return AWSRequest("POST", url, headers, data=json.dumps(members).encode())


def query_request(url: str, action: str, **members: str) -> AWSRequest:
    headers = {"content-type": "application/x-www-form-urlencoded; charset=utf-8"}
    form = urlencode({"Action": action, "Version": "2012-11-05", **members})
    return AWSRequest("POST", url, headers, data=form.encode())


def send_once(request: AWSRequest, sign: Callable[[AWSRequest], None] | None = None) -> AWSResponse:
    """One attempt, with no retry."""
    try:
        if sign:
            sign(request)
        with closing(http_session(str(request.url), TIMEOUTS_S)) as session:
            response: AWSResponse = session.send(request.prepare())
    except BotoCoreError as error:
        raise rowq.Unavailable(f"No answer: {error}") from error
    return response


def describe(response: AWSResponse) -> str:
    return f"{response.status_code} {response.content[:200].decode(errors='replace')}"
