"""Runs a batch action on any number of messages, one batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from rowq.client import errors
from rowq.client.errors import BatchError, Failure, InvalidRequest, RowqError
from rowq.client.transport import Members
from rowq.engine import MAX_BATCH, MAX_MESSAGE_BYTES

M = TypeVar("M")


class _Remaining(Iterator[M]):
    """The messages not yet tried. One can be pushed back, and an error can be deferred."""

    def __init__(self, messages: Iterable[M]) -> None:
        self._source = iter(messages)
        self.pushed_back: list[M] = []
        self.deferred_errors: list[Exception] = []

    def __next__(self) -> M:
        if self.deferred_errors:
            raise self.deferred_errors.pop()
        return self.pushed_back.pop() if self.pushed_back else next(self._source)


@dataclass
class Batches(Generic[M]):
    """Call `run` once. It always stops if a whole request fails.

    With `stop_at_failure`, it also stops after a batch in which any entry failed.
    """

    # Calls the batch action, given its `Entries`.
    call: Callable[..., Members]
    members_of: Callable[[M], Members]
    size_bytes: Callable[[Members], int] = lambda _: 0
    on_success: Callable[[M, Members], object] | None = None
    stop_at_failure: bool = False
    _tried: int = 0
    _stopped: bool = False
    _failures: list[Failure] = field(default_factory=list)

    def run(self, messages: Iterable[M]) -> int:
        # A caller may pass `BatchError.rest` back in many times, so it is not wrapped again.
        rest = messages if isinstance(messages, _Remaining) else _Remaining(messages)
        more = True
        while more and not self._stopped:
            batch: list[tuple[M, Members]] = []
            try:
                more = self._fill(batch, rest)
            except Exception as error:
                # If the caller's iterable raises, the messages that it has yielded are still sent.
                if not batch:
                    if self._failures:
                        error.add_note(f"Before this error, {self._batch_error(rest)}")
                    raise
                rest.deferred_errors.append(error)
            if batch:
                self._submit(batch)
        if self._failures:
            # A deferred error becomes the cause, because the caller might never read `rest`.
            raise self._batch_error(rest) from next(iter(rest.deferred_errors), None)
        return self._tried

    def _batch_error(self, rest: _Remaining[M]) -> BatchError:
        return BatchError(self._tried - len(self._failures), self._failures, rest)

    def _fill(self, batch: list[tuple[M, Members]], rest: _Remaining[M]) -> bool:
        """Add messages to `batch` until it is full. Return whether more may remain."""
        batch_bytes = 0
        for message in rest:
            try:
                members = self.members_of(message)
            except InvalidRequest as error:
                if batch:
                    rest.pushed_back.append(message)
                else:
                    self._record(message, error)
                return True
            batch_bytes += self.size_bytes(members)
            if batch and batch_bytes > MAX_MESSAGE_BYTES:
                rest.pushed_back.append(message)
                return True
            batch.append((message, members))
            if len(batch) == MAX_BATCH:
                return True
        return False

    def _submit(self, batch: list[tuple[M, Members]]) -> None:
        outcomes: dict[str, Members | RowqError]
        entries = [{"Id": str(place), **members} for place, (_, members) in enumerate(batch)]
        try:
            response = self.call(Entries=entries)
        except RowqError as error:
            self._stopped = True
            outcomes = {entry["Id"]: error for entry in entries}
        else:
            outcomes = {each["Id"]: each for each in response.get("Successful", ())}
            for each in response.get("Failed", ()):
                outcomes[each["Id"]] = errors.from_service(each["Code"], each.get("Message", ""))
        for place, (message, _) in enumerate(batch):
            outcome = outcomes.get(str(place)) or errors.Unavailable("The response left it out.")
            self._record(message, outcome)

    def _record(self, message: M, outcome: Members | RowqError) -> None:
        if isinstance(outcome, RowqError):
            self._failures.append(Failure(self._tried, message, outcome))
            self._stopped |= self.stop_at_failure
        elif self.on_success:
            self.on_success(message, outcome)
        self._tried += 1
