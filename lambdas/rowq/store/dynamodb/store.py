"""Implements the store with calls to DynamoDB and S3."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import boto3
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import ClientError

from rowq.store.clock_check import ClockCheck, Reading
from rowq.store.dynamodb.bucket import Bucket
from rowq.store.dynamodb.errors import BOTO_ERRORS, Denied, NoSuchKey, translate
from rowq.store.dynamodb.expressions import range_parameters, write_parameters
from rowq.store.dynamodb.values import Wire, found_in, item_from_wire, key_from_wire, key_to_wire
from rowq.store.interface import Blob, KeyPage, Page, Traits
from rowq.store.items import PARTITION, SORT, Item, Key, Table
from rowq.store.lazy_client import LazyClient
from rowq.store.resources import Resources
from rowq.store.writes import Action, Check, Delete, Put, Update, UserWrite, Write

_THREADS = 64
_CONFIG = Config(
    # boto3 would retry a write whose response was lost, which only the engine can do safely.
    retries={"mode": "standard", "total_max_attempts": 1},
    # These are short enough for several attempts within API Gateway's 30 seconds.
    connect_timeout=2,
    read_timeout=3,
    max_pool_connections=_THREADS,
    tcp_keepalive=True,
    parameter_validation=False,
)
_METHODS = {Put: "put_item", Update: "update_item", Delete: "delete_item"}
_ACTIONS = {Put: "Put", Update: "Update", Delete: "Delete", Check: "ConditionCheck"}


class DynamoStore:
    """Calls run concurrently on the store's own threads, so any event loop may use it."""

    # A write unit is 1 KB, and an S3 PUT costs as much as eight.
    traits = Traits(row_bytes=1024, item_bytes=8192, deletes_are_cheap=False, shared=True)

    def __init__(self, resources: Resources, session: boto3.Session | None = None) -> None:
        self._tables = resources.tables
        self._session = session or boto3.Session()
        try:
            self._dynamodb = self._session.client("dynamodb", config=_CONFIG)
        except BOTO_ERRORS as error:
            raise translate(error, "DynamoDB") from None
        self._s3 = LazyClient(self._make_s3)
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="rowq-store")
        self._bucket = Bucket(resources.bucket, self._s3, self._threads)
        self._clock_check = ClockCheck()
        # The clock is rechecked by reading this key, which the role is known to have access to.
        self._last_read: Key | None = None

    async def get(self, key: Key) -> Item | None:
        response = await self._on_table(
            key.table, "get_item", Key=key_to_wire(key), ConsistentRead=True
        )
        self._last_read = key
        self._clock_check.raise_if_wrong()
        return found_in(response, "Item")

    async def range(
        self, table: Table, partition: str, *, after: str, before: str, limit: int
    ) -> Page:
        parameters = range_parameters(partition, after, before)
        if parameters is None:
            return Page([], None)
        response = await self._on_table(
            table, "query", Limit=limit, ConsistentRead=True, **parameters
        )
        self._clock_check.raise_if_wrong()
        last = response.get("LastEvaluatedKey")
        items = [(item[SORT]["S"], item_from_wire(item)) for item in response["Items"]]
        return Page(items, last[SORT]["S"] if last else None)

    async def write(self, write: Write) -> Item | None:
        await self._check_clock_before_writing()
        response = await self._on_table(
            write.key.table,
            _METHODS[type(write)],
            ReturnValues="ALL_OLD",
            **write_parameters(write),
        )
        return found_in(response, "Attributes")

    async def transact(self, writes: Sequence[Action], *, token: str) -> None:
        if not writes:
            return
        actions = [self._action(write) for write in writes]
        tables = [each.get("TableName", "") for action in actions for each in action.values()]
        await self._check_clock_before_writing()
        await self._on_dynamodb(
            f"table {' or '.join(dict.fromkeys(tables))}",
            lambda: self._dynamodb.transact_write_items(
                TransactItems=actions, ClientRequestToken=token
            ),
            [index for index, write in enumerate(writes) if isinstance(write, UserWrite)],
        )

    async def put_blob(self, name: str, data: bytes, *, expires_s: int) -> None:
        await self._bucket.call("put_object", Key=name, Body=data)

    async def get_blob(self, name: str, *, start: int, end: int) -> bytes | None:
        where = {"Bucket": self._bucket.name, "Key": name, "Range": f"bytes={start}-{end - 1}"}
        try:
            return await self._bucket.run(lambda s3: bytes(s3.get_object(**where)["Body"].read()))
        except NoSuchKey:
            return None

    async def delete_blob(self, name: str) -> None:
        await self._bucket.call("delete_object", Key=name)

    async def list_blobs(self, prefix: str, *, after: str, limit: int) -> list[Blob]:
        return await self._bucket.list(prefix, after, limit)

    async def scan_keys(self, table: Table, *, after: Key | None, limit: int) -> KeyPage:
        start = {"ExclusiveStartKey": key_to_wire(after)} if after else {}
        response = await self._on_table(
            table, "scan", Limit=limit, ProjectionExpression=f"{PARTITION}, {SORT}", **start
        )
        self._clock_check.raise_if_wrong()
        last = response.get("LastEvaluatedKey")
        keys = [key_from_wire(table, item) for item in response["Items"]]
        return KeyPage(keys, key_from_wire(table, last) if last else None)

    async def expire(self, now_s: int) -> None:
        """DynamoDB's TTL and the bucket's lifecycle rules do this at no cost."""

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        self._dynamodb.close()
        if self._s3.created:
            self._s3.created.close()

    def _action(self, write: Action) -> Any:
        if isinstance(write, UserWrite):
            return write.action
        table = self._tables[write.key.table]
        return {_ACTIONS[type(write)]: {"TableName": table, **write_parameters(write)}}

    async def _on_table(self, table: Table, method: str, **parameters: Any) -> Wire:
        name = self._tables[table]
        call: Callable[..., Wire] = getattr(self._dynamodb, method)
        return await self._on_dynamodb(f"table {name}", lambda: call(TableName=name, **parameters))

    async def _on_dynamodb(
        self, where: str, call: Callable[[], Any], user_writes: Sequence[int] = ()
    ) -> Wire:
        def call_and_observe_clock() -> Wire:
            sent = Reading.now()
            try:
                response: Wire = call()
            except ClientError as error:
                self._clock_check.observe(_date_of(error.response), sent)
                raise
            self._clock_check.observe(_date_of(response), sent)
            return response

        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, call_and_observe_clock)
        except BOTO_ERRORS as error:
            if isinstance(translate(error, where, user_writes), Denied):
                # AWS rejects the signature of a machine whose clock is many minutes off.
                self._clock_check.raise_if_wrong()
            raise translate(error, where, user_writes) from None

    async def _check_clock_before_writing(self) -> None:
        """Recheck a clock that was wrong or has jumped. Normally the read before a write did so."""
        if self._last_read and self._clock_check.needs_recheck():
            await self.get(self._last_read)

    def _make_s3(self) -> Any:
        s3 = self._session.client("s3", config=_CONFIG)
        s3.meta.events.register("before-sign.s3.PutObject", _skip_expect_continue)
        return s3


def _date_of(response: Mapping[str, Any]) -> str:
    return str(response.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("date", ""))


def _skip_expect_continue(request: AWSRequest, **_: object) -> None:
    """Save the round trip in which boto3 asks whether it may send the body."""
    del request.headers["Expect"]
