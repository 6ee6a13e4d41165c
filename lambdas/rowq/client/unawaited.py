"""Notices that an async function has called a method of its message without `await`.

Python only warns of that. The function returns, and the worker would delete a message that was
never read, or that the function meant to give back.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from types import CoroutineType
from typing import Any, TypeAlias, TypeVar

M = TypeVar("M")
Call: TypeAlias = "CoroutineType[Any, Any, Any]"

# `delete` and `extend` are left out, because the worker does both for the function anyway.
METHODS = ("json", "open", "release", "defer", "reject")


async def call_checking_awaits(function: Callable[[M], Awaitable[object]], message: M) -> object:
    """Raise TypeError if `function` leaves a call unawaited, or add a note to its own error."""
    calls: list[Call] = []

    def record(method: Callable[..., Call], /, *arguments: Any, **options: Any) -> Call:
        calls.append(call := method(*arguments, **options))
        return call

    # Wrapping the class's methods would hide from mocks that they are async.
    for name in METHODS:
        setattr(message, name, partial(record, getattr(message, name)))
    try:
        result = await function(message)
    except Exception as error:
        if mistake := await _find_mistake(calls):
            error.add_note(mistake)
        raise
    finally:
        for name in METHODS:
            delattr(message, name)
    if mistake := await _find_mistake(calls):
        raise TypeError(mistake)
    return result


async def _find_mistake(calls: list[Call]) -> str | None:
    if not any(map(_has_not_started, calls)):
        return None
    # A call that was just given to `create_task` starts at the loop's next turn.
    await asyncio.sleep(0)
    for call in filter(_has_not_started, calls):
        return f"message.{call.__name__}() was not awaited. Put `await` before it."
    return None


def _has_not_started(call: Call) -> bool:
    return inspect.getcoroutinestate(call) == inspect.CORO_CREATED
