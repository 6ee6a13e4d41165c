"""The function that runs once a minute."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from rowq.handlers.chores import gauges, moves, pumps
from rowq.handlers.context import Context
from rowq.handlers.runtime import loop

log = logging.getLogger(__name__)

Chore = Callable[[], Awaitable[None]]

CHORES: dict[str, Chore] = {
    "moves": moves.run,
    "pumps": pumps.run,
}
# These may keep the processor and the store's threads busy, so the others get a head start.
HEAVY_CHORES: dict[str, Chore] = {"gauges": gauges.run}
HEAD_START_S = 10

# Time to say which chore ran late before Lambda ends the invocation.
MARGIN_MS = 2_000


def handler(event: dict[str, Any], context: Context) -> None:
    within_s = (context.get_remaining_time_in_millis() - MARGIN_MS) / 1000
    if failed := loop.run_until_complete(_run_all(within_s)):
        raise RuntimeError(f"These chores failed: {', '.join(failed)}")


async def _run_all(within_s: float) -> list[str]:
    """Run them side by side, so that one's trouble holds up no other. Name those that failed."""
    deadline_s = loop.time() + within_s

    def start(chores: dict[str, Chore]) -> dict[str, asyncio.Task[None]]:
        left_s = deadline_s - loop.time()
        return {
            name: loop.create_task(asyncio.wait_for(run(), left_s)) for name, run in chores.items()
        }

    runs = start(CHORES)
    await asyncio.wait(runs.values(), timeout=HEAD_START_S)
    runs |= start(HEAVY_CHORES)
    outcomes = await asyncio.gather(*runs.values(), return_exceptions=True)
    errors = {name: error for name, error in zip(runs, outcomes, strict=True) if error}
    for name, error in errors.items():
        log.error("A chore failed", extra={"chore": name}, exc_info=error)
    return list(errors)
