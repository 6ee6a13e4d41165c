"""What recording a failure adds to a retry, in write units. Simulated.

The retry that it is compared with ends its lease with ChangeMessageVisibility.
"""

import traceback
from collections.abc import Iterator

from benchmarks.cost import FIFO_ATTRIBUTES, GROUP, QUEUE, SENDER
from benchmarks.figures import Figure
from rowq.engine import Outgoing, Release
from tests.simulation import world as worlds

BUDGET = 1.3
MESSAGES = 20


def long_error() -> str:
    """A real traceback of about 2 KB."""

    def fail(depth: int) -> None:
        if depth == 0:
            raise KeyError("email")
        retry(depth)

    def retry(depth: int) -> None:
        fail(depth - 1)

    try:
        fail(10)
    except KeyError:
        return traceback.format_exc()
    raise AssertionError


async def cost_of_a_retry(error: str | None, *, fifo: bool) -> float:
    world, name = worlds.World(), QUEUE + ".fifo" * fifo
    engine = world.instance().engine
    await engine.create_queue(name, FIFO_ATTRIBUTES if fifo else {}, {})
    before = world.cloud.bill.total
    for number in range(MESSAGES):
        message = Outgoing(str(number).ljust(200), group_id=GROUP if fifo else None)
        await engine.send(name, [message], sender_id=SENDER)
        (first,) = await engine.receive(name)
        if error is None:
            await engine.change_visibility(name, [(first.receipt_handle, 0)])
        else:
            await engine.release(name, [Release(first.receipt_handle, error=error)])
        (second,) = await engine.receive(name)
        await engine.delete(name, [second.receipt_handle])
    return (world.cloud.bill.total - before) / MESSAGES


def run() -> Iterator[Figure]:
    for kind, fifo in (("standard", False), ("FIFO", True)):
        unrecorded = worlds.run(cost_of_a_retry(None, fifo=fifo))
        for name, error in (("one line", "KeyError: 'email'"), ("a traceback", long_error())):
            recorded = worlds.run(cost_of_a_retry(error, fifo=fifo))
            yield Figure(f"{kind}, {name}", recorded - unrecorded, at_most=BUDGET)
