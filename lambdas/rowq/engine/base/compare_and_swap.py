"""The retry loop around a read followed by a conditional write."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from rowq.engine.base.errors import TryAgain
from rowq.store import ConditionFailed

T = TypeVar("T")


async def compare_and_swap(
    attempt: Callable[[], Awaitable[T]],
    *,
    what: str,
    max_attempts: int = 8,
    pause: Callable[[int], Awaitable[None]] | None = None,
) -> T:
    """Call `attempt` until it does not raise `ConditionFailed`, and return its result.

    `attempt` reads the current state, and writes on condition that the state has not changed.
    After each failure, `pause` is called with the number of that attempt, counted from 0.
    `what` names the state in the `TryAgain` error that is raised if every attempt fails.
    """
    for number in range(max_attempts):
        try:
            return await attempt()
        except ConditionFailed:
            if pause:
                await pause(number)
    raise TryAgain(f"Other writers kept changing {what} during the call.")
