"""moto, which answers this process's calls of AWS before they are sent."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.compat import ensure_bytes
from botocore.httpsession import URLLib3Session
from moto import mock_aws
from moto.core.botocore_stubber import BotocoreStubber
from moto.core.models import botocore_stubber

from rowq.store.dynamodb import DynamoStore
from rowq.store.resources import Resources, create_resources
from rowq_server.backends import LOCAL_REGION

RESOURCES = Resources.named("rowq")

_SIGNED_SERVICE = re.compile(rb"/(\w+)/aws4_request")
# moto's conditions and transactions are not atomic, so it gets one request at a time.
_turn = threading.RLock()


@contextmanager
def emulated_store(endpoint: str, patch: pytest.MonkeyPatch) -> Iterator[DynamoStore]:
    """Start an empty AWS with rowq's tables. `endpoint` is a URL on loopback."""
    process_request, send = BotocoreStubber.process_request, URLLib3Session.send

    def process_in_turn(stubber: BotocoreStubber, request: Any) -> Any:
        request.url = _url_in_moto(request)
        with _turn:
            return process_request(stubber, request)

    def answer_or_send(session: URLLib3Session, request: Any) -> Any:
        return botocore_stubber("before-send", request) or send(session, request)

    patch.setattr(BotocoreStubber, "process_request", process_in_turn)
    # By itself, moto misses a client that was created before moto was imported.
    patch.setattr(URLLib3Session, "send", answer_or_send)
    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN"):
        patch.delenv(name, raising=False)
    patch.setenv("AWS_DEFAULT_REGION", os.environ.get("AWS_DEFAULT_REGION", LOCAL_REGION))
    # A caller that moto cannot answer, such as a child process, must fail and not reach AWS.
    for service in ("DYNAMODB", "S3"):
        patch.setenv(f"AWS_ENDPOINT_URL_{service}", endpoint)
    with mock_aws():
        create_resources(RESOURCES, _session())
        yield DynamoStore(RESOURCES, _session())


@cache
def _session() -> boto3.Session:
    """One session serves every test, because loading the services' models is slow."""
    return boto3.Session("testing", "testing", region_name=LOCAL_REGION)


def _url_in_moto(request: Any) -> str:
    """moto knows a service by its host name. All regions share tables, as they share queues."""
    signed = _SIGNED_SERVICE.search(ensure_bytes(request.headers.get("Authorization", b"")))
    url = urlsplit(str(request.url))
    match signed and signed[1]:
        case b"dynamodb":
            is_streams = b"Streams" in ensure_bytes(request.headers["X-Amz-Target"])
            return f"https://{'streams.' * is_streams}dynamodb.{LOCAL_REGION}.amazonaws.com/"
        case b"s3" if not url.netloc.endswith(".amazonaws.com"):
            return url._replace(scheme="https", netloc="s3.amazonaws.com").geturl()
    return url.geturl()
