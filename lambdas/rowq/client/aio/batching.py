"""Runs a batch action on any number of messages, one batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from rowq.client.aio import runtime
from rowq.client.batching import BatchLedger, Remaining
from rowq.client.errors import RowqError
from rowq.client.transport import Members
from rowq.engine import MAX_MESSAGE_BYTES

M = TypeVar("M")


@dataclass
class Batches(Generic[M]):
    """It always stops if a whole request fails.

    With `stop_at_failure`, it also stops after a batch in which any entry failed.
    """

    # Calls the batch action, given its `Entries`.
    call: Callable[..., runtime.Result[Members]]
    members_of: Callable[[M], Members]
    size_bytes: Callable[[Members], int] = lambda _: 0
    on_success: Callable[[M, Members], object] | None = None
    stop_at_failure: bool = False
    before_each: Callable[[M], runtime.Result[object]] | None = None
    max_bytes: int = MAX_MESSAGE_BYTES

    async def run(self, messages: runtime.Items[M]) -> int:
        # A caller may pass `BatchError.rest` back in many times, so it is not wrapped again.
        rest = messages if isinstance(messages, Remaining) else Remaining(runtime.iterate(messages))
        ledger = BatchLedger(
            rest,
            self.members_of,
            self.size_bytes,
            self.on_success,
            self.stop_at_failure,
            self.max_bytes,
        )
        more = True
        while more and not ledger.stopped:
            try:
                more = await self._fill(ledger)
            except Exception as error:
                ledger.defer_or_raise(error)
            if entries := ledger.entries():
                outcome: Members | RowqError
                try:
                    outcome = await self.call(Entries=entries)
                except RowqError as error:
                    outcome = error
                ledger.record_batch(outcome)
        return ledger.result()

    async def _fill(self, ledger: BatchLedger[M]) -> bool:
        """Add messages until the batch is full. Return whether more may remain."""
        async for message in ledger.rest:
            if self.before_each:
                await self.before_each(message)
            if not ledger.add(message):
                return True
        return False
