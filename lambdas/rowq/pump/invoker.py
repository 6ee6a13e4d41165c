"""Invoking Lambda functions: a consumer synchronously, and the pump asynchronously."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectTimeoutError,
    EndpointConnectionError,
)

from rowq.pump.consumers import CALLS_PER_PUMP
from rowq.pump.failures import FunctionFailed, from_error_payload
from rowq.pump.interfaces import NotInvoked, OutcomeUnknown, Response
from rowq.pump.starter import PumpRequest
from rowq.store.lazy_client import LazyClient

# This many attempts fit in the stream trigger's timeout.
START_ATTEMPTS = 3

# These error codes mean that the function never started, even when the status is 5xx.
_NOT_STARTED = ("EC2", "ENI", "EFS", "KMS", "SnapStart", "Subnet", "Invalid", "ResourceNotReady")


class Invoker:
    def __init__(self, session: boto3.Session, *, read_timeout_s: int) -> None:
        config = Config(
            # A retry could run the same batch twice concurrently.
            retries={"mode": "standard", "total_max_attempts": 1},
            connect_timeout=2,
            read_timeout=read_timeout_s,
            max_pool_connections=CALLS_PER_PUMP,
            tcp_keepalive=True,
        )
        self._caller = LazyClient(lambda: session.client("lambda", config=config))
        # Starting a pump is idempotent. It needs retries, because a connection may have died while
        # Lambda had this instance frozen.
        retrying = config.merge(
            Config(retries={"mode": "standard", "total_max_attempts": START_ATTEMPTS})
        )
        self._starter = LazyClient(lambda: session.client("lambda", config=retrying))
        self._threads = ThreadPoolExecutor(CALLS_PER_PUMP, thread_name_prefix="rowq-invoke")

    async def call(self, function: str, event: bytes) -> Response:
        return await self._on_thread(self._caller, FunctionName=function, Payload=event)

    async def start(self, function: str, start: PumpRequest) -> None:
        payload = json.dumps(start._asdict()).encode()
        await self._on_thread(
            self._starter, FunctionName=function, Payload=payload, InvocationType="Event"
        )

    async def _on_thread(self, client: LazyClient[Any], **request: Any) -> Response:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, self._invoke, client, request)

    def _invoke(self, client: LazyClient[Any], request: dict[str, Any]) -> Response:
        try:
            response = client().invoke(**request)
            payload: bytes = response["Payload"].read()
        except ClientError as error:
            raise _translate(error) from None
        except (ConnectTimeoutError, EndpointConnectionError) as error:
            raise NotInvoked(str(error)) from None
        except BotoCoreError as error:
            raise OutcomeUnknown(str(error)) from None
        request_id = response["ResponseMetadata"].get("RequestId", "")
        if "FunctionError" in response:
            raise FunctionFailed(from_error_payload(payload), request_id)
        return Response(payload, request_id)


def _translate(error: ClientError) -> NotInvoked | OutcomeUnknown:
    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
    if status >= 500 and not error.response["Error"].get("Code", "").startswith(_NOT_STARTED):
        return OutcomeUnknown(str(error))
    return NotInvoked(str(error), permanent=status in (403, 404))
