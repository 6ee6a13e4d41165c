"""Reads every page of a listing."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from rowq.client.aio import runtime
from rowq.client.transport import Members

PAGE_SIZE = 1_000


async def paged(
    call: Callable[..., runtime.Result[Members]], action: str, member: str, **members: Any
) -> AsyncIterator[Any]:
    """Yield the items of the list `member` from every page of an action's response."""
    while True:
        page = await call(action, **members)
        for item in page.get(member, ()):
            yield item
        if not page.get("NextToken"):
            return
        members["NextToken"] = page["NextToken"]


async def queue_names(
    call: Callable[..., runtime.Result[Members]], action: str, urls: str, **members: Any
) -> AsyncIterator[str]:
    async for url in paged(call, action, urls, MaxResults=PAGE_SIZE, **members):
        yield url.rpartition("/")[2]
