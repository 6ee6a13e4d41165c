"""Calls to S3, for blobs and for payloads."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

from rowq.store.dynamodb.errors import BOTO_ERRORS, translate
from rowq.store.interface import Blob
from rowq.store.lazy_client import LazyClient

T = TypeVar("T")


class Bucket:
    """Calls run on `threads`, or else on the event loop's default threads."""

    def __init__(self, name: str, client: LazyClient[Any], threads: Executor | None = None) -> None:
        self.name = name
        self._client = client
        self._threads = threads

    async def run(self, use: Callable[[Any], T]) -> T:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._threads, lambda: use(self._client()))
        except BOTO_ERRORS as error:
            raise translate(error, f"bucket {self.name}") from None

    async def call(self, method: str, **parameters: Any) -> Any:
        return await self.run(lambda s3: getattr(s3, method)(Bucket=self.name, **parameters))

    async def list(self, prefix: str, after: str, limit: int) -> list[Blob]:
        """S3 may return a short page, so this continues until it has `limit` objects or all."""

        def read_pages(s3: Any) -> list[Blob]:
            pages = s3.get_paginator("list_objects_v2").paginate(
                Bucket=self.name,
                Prefix=prefix,
                StartAfter=after or prefix,
                PaginationConfig={"MaxItems": limit, "PageSize": limit},
            )
            objects = (each for page in pages for each in page.get("Contents", []))
            return [Blob(each["Key"], int(each["LastModified"].timestamp())) for each in objects]

        return await self.run(read_pages)
