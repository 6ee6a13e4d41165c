"""Divides any number of messages into batches, and accounts for each message."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from rowq.client import errors
from rowq.client.errors import BatchError, Failure, InvalidRequest, RowqError
from rowq.client.transport import Members
from rowq.engine import MAX_BATCH

M = TypeVar("M")


class Remaining(Iterator[M], AsyncIterator[M]):
    """The messages not yet tried. One can be pushed back, and an error can be deferred."""

    def __init__(self, source: Iterator[M] | AsyncIterator[M]) -> None:
        self._source = source
        self.pushed_back: list[M] = []
        self.deferred_errors: list[Exception] = []

    def __next__(self) -> M:
        if self.deferred_errors:
            raise self.deferred_errors.pop()
        if self.pushed_back:
            return self.pushed_back.pop()
        if not isinstance(self._source, Iterator):
            raise TypeError("These messages come from an async iterable, so use `async for`.")
        return next(self._source)

    async def __anext__(self) -> M:
        is_pending = self.deferred_errors or self.pushed_back
        if isinstance(self._source, AsyncIterator) and not is_pending:
            return await anext(self._source)
        try:
            return next(self)
        except StopIteration:
            raise StopAsyncIteration from None


@dataclass
class BatchLedger(Generic[M]):
    """The state of one run of `Batches`: the batch being filled, and what has failed so far."""

    rest: Remaining[M]
    members_of: Callable[[M], Members]
    size_bytes: Callable[[Members], int]
    on_success: Callable[[M, Members], object] | None
    stop_at_failure: bool
    max_bytes: int
    stopped: bool = False
    _batch: list[tuple[M, Members]] = field(default_factory=list)
    _batch_bytes: int = 0
    _tried: int = 0
    _failures: list[Failure] = field(default_factory=list)

    def add(self, message: M) -> bool:
        """Add a message to the batch, or keep it for the next. Return whether more may be added."""
        try:
            members = self.members_of(message)
        except InvalidRequest as error:
            if self._batch:
                self.rest.pushed_back.append(message)
            else:
                self._record(message, error)
            return False
        self._batch_bytes += self.size_bytes(members)
        if self._batch and self._batch_bytes > self.max_bytes:
            self.rest.pushed_back.append(message)
            return False
        self._batch.append((message, members))
        return len(self._batch) < MAX_BATCH

    def defer_or_raise(self, error: Exception) -> None:
        """If the caller's iterable raises, the messages that it has yielded are still sent."""
        if not self._batch:
            if self._failures:
                error.add_note(f"Before this error, {self._batch_error()}")
            raise error
        self.rest.deferred_errors.append(error)

    def entries(self) -> list[Members]:
        return [{"Id": str(place), **members} for place, (_, members) in enumerate(self._batch)]

    def record_batch(self, response: Members | RowqError) -> None:
        """Record each message's outcome, and start a new batch."""
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        outcomes: dict[str, Members | RowqError]
        if isinstance(response, RowqError):
            self.stopped = True
            outcomes = {str(place): response for place in range(len(batch))}
        else:
            outcomes = {each["Id"]: each for each in response.get("Successful", ())}
            for each in response.get("Failed", ()):
                outcomes[each["Id"]] = errors.from_service(each["Code"], each.get("Message", ""))
        for place, (message, _) in enumerate(batch):
            outcome = outcomes.get(str(place)) or errors.Unavailable("The response left it out.")
            self._record(message, outcome)

    def result(self) -> int:
        """Return how many messages succeeded, or raise BatchError if any failed."""
        if self._failures:
            # A deferred error becomes the cause, because the caller might never read `rest`.
            raise self._batch_error() from next(iter(self.rest.deferred_errors), None)
        return self._tried

    def _batch_error(self) -> BatchError:
        return BatchError(self._tried - len(self._failures), self._failures, self.rest)

    def _record(self, message: M, outcome: Members | RowqError) -> None:
        if isinstance(outcome, RowqError):
            self._failures.append(Failure(self._tried, message, outcome))
            self.stopped |= self.stop_at_failure
        elif self.on_success:
            self.on_success(message, outcome)
        self._tried += 1
