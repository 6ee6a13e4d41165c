"""A transport that lets the client library call any SQS endpoint."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import exceptions, xform_name
from botocore.config import Config

import rowq
from rowq.access import is_loopback
from rowq.client import errors
from rowq.client.transport import Members

_AWS_HOST = re.compile(r"sqs(?:-fips)?\.([a-z0-9-]+)\.")
_CONFIG = Config(
    connect_timeout=5, retries={"mode": "standard", "max_attempts": 2}, max_pool_connections=128
)


class SqsTransport:
    """Signs requests with AWS credentials, and looks up each queue's URL by name."""

    def __init__(self, url: str, *, profile: str | None, region: str | None) -> None:
        self._url = url
        self._queue_urls: dict[str, str] = {}
        try:
            host = urlsplit(url).hostname or ""
            chosen = profile or os.environ.keys() & {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}
            # An emulator requires a signature, but accepts any key.
            any_key = "local" if is_loopback(host) and not chosen else None
            session = boto3.Session(any_key, any_key, profile_name=profile)
            in_host = _AWS_HOST.match(host)
            self._sqs: Any = session.client(
                "sqs",
                endpoint_url=url,
                region_name=region
                or (in_host[1] if in_host else session.region_name or "us-east-1"),
                config=_CONFIG.merge(Config(proxies={})) if is_loopback(host) else _CONFIG,
            )
        except (exceptions.BotoCoreError, ValueError) as error:
            raise rowq.ConfigurationError(f"Cannot call {url}: {error}") from None

    def __repr__(self) -> str:
        return self._url

    def call(self, action: str, members: Members) -> Members:
        name = members.get("QueueUrl")
        if name is not None:
            members = members | {"QueueUrl": self._queue_url(name)}
        try:
            response: Members = getattr(self._sqs, xform_name(action))(**members)
        except exceptions.ClientError as error:
            raise self._convert_error(error, name or members.get("QueueName")) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise rowq.Unavailable(f"No answer from {self._url}. ({error})") from None
        except exceptions.BotoCoreError as error:
            raise rowq.ConfigurationError(f"Cannot call {self._url}: {error}.") from None
        return response

    def close(self) -> None:
        self._sqs.close()

    def _queue_url(self, name: str) -> str:
        if name not in self._queue_urls:
            if not (url := self.call("GetQueueUrl", {"QueueName": name}).get("QueueUrl")):
                raise rowq.ConfigurationError(f"{self._url} did not answer as SQS does. Check it.")
            self._queue_urls[name] = url
        return self._queue_urls[name]

    def _convert_error(self, error: exceptions.ClientError, name: str | None) -> rowq.RowqError:
        """Convert to the library's error class, leaving out the advice that is specific to rowq."""
        code = error.response["Error"].get("Code") or ""
        kind = type(errors.from_service(code, ""))
        if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
            kind = rowq.Unavailable
        if kind is rowq.QueueNotFound:
            return kind(f"{self._url} has no queue {name}. Check the account and the region.", code)
        return kind(f"{self._url}: {error}", code)
