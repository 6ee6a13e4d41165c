# Generated from ../aio/paging.py by `make generate`. Do not edit.
"""Reads every page of a listing."""

from collections.abc import Callable, Iterator
from typing import Any

from rowq.client.sync import runtime
from rowq.client.transport import Members

PAGE_SIZE = 1_000


def paged(
    call: Callable[..., runtime.Result[Members]], action: str, member: str, **members: Any
) -> Iterator[Any]:
    """Yield the items of the list `member` from every page of an action's response."""
    while True:
        page = call(action, **members)
        yield from page.get(member, ())
        if not page.get("NextToken"):
            return
        members["NextToken"] = page["NextToken"]


def queue_names(
    call: Callable[..., runtime.Result[Members]], action: str, urls: str, **members: Any
) -> Iterator[str]:
    for url in paged(call, action, urls, MaxResults=PAGE_SIZE, **members):
        yield url.rpartition("/")[2]
