"""MaxResults and NextToken, for the actions that list things."""

import base64
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from rowq.engine import InvalidParameterValue
from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members

MAX_RESULTS = 1_000

_POSITION = re.compile(r"[!-}]{1,400}")

T = TypeVar("T")
# Takes a position and a limit, and returns the items after that position, in order.
ReadAfter = Callable[[str, int], Awaitable[list[T]]]


async def page_of_names(call: Call, names_after: ReadAfter[str]) -> tuple[list[str], str | None]:
    """Return one page of queue names, and the next page's token.

    Neither the page nor the token reveals a queue that the caller has no rights on.
    """
    limit = call.input.get("MaxResults", MAX_RESULTS)
    if not 1 <= limit <= MAX_RESULTS:
        reason = f"MaxResults must be an integer between 1 and {MAX_RESULTS}."
        raise InvalidParameterValue.of("MaxResults", limit, reason)
    scope = call.caller.scope

    async def visible_after(after: str, count: int) -> list[str]:
        if scope.owns_deployment:
            return await names_after(after, count)
        visible = []
        async for name in all_names(names_after, after):
            if scope.covers(name):
                visible.append(name)
            if len(visible) == count:
                break
        return visible

    names, token = await page(call.input, visible_after, str, limit)
    return names, token if "MaxResults" in call.input else None


async def page(
    members: Members, read_after: ReadAfter[T], position_of: Callable[[T], str], limit: int
) -> tuple[list[T], str | None]:
    token = members.get("NextToken")
    found = await read_after(_position_in(token) if token else "", limit + 1)
    if len(found) <= limit:
        return found, None
    return found[:limit], token_after(position_of(found[limit - 1]))


def token_after(position: str) -> str:
    return base64.b64encode(f"after:{position}".encode()).decode()


async def all_names(names_after: ReadAfter[str], after: str = "") -> AsyncIterator[str]:
    while True:
        names = await names_after(after, MAX_RESULTS)
        for name in names:
            yield name
        if len(names) < MAX_RESULTS:
            return
        after = names[-1]


def _position_in(token: str) -> str:
    try:
        label, _, position = base64.b64decode(token, validate=True).decode().partition(":")
        if label == "after" and _POSITION.fullmatch(position):
            return position
    except ValueError:
        pass
    raise InvalidParameterValue("Invalid NextToken value.")
