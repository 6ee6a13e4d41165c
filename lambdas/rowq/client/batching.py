"""Any number of messages through one of the API's batch actions, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from rowq.client import errors
from rowq.client.errors import BatchError, Failure, InvalidRequest, RowqError
from rowq.client.transport import Members
from rowq.engine import MAX_BATCH, MAX_MESSAGE_BYTES

M = TypeVar("M")


class _Rest(Iterator[M]):
    """An iterator that takes back what did not fit, and can put off an error of its source."""

    def __init__(self, messages: Iterable[M]) -> None:
        self._source = iter(messages)
        self.taken_back: list[M] = []
        self.put_off: list[Exception] = []

    def __next__(self) -> M:
        if self.put_off:
            raise self.put_off.pop()
        return self.taken_back.pop() if self.taken_back else next(self._source)


class _Entry(NamedTuple):
    message: Any
    members: Members


@dataclass
class Batches(Generic[M]):
    """One run, which `run` starts. A call that fails as a whole always ends it."""

    call: Callable[[list[Members]], Members]
    members_of: Callable[[M], Members]
    size_bytes: Callable[[Members], int] = lambda _: 0
    on_success: Callable[[M, Members], object] | None = None
    stop_at_failure: bool = False
    _tried: int = 0
    _stopped: bool = False
    _failures: list[Failure] = field(default_factory=list)

    def run(self, messages: Iterable[M]) -> int:
        # A caller who resumes after each of many failures must not pile up wrappers.
        rest = messages if isinstance(messages, _Rest) else _Rest(messages)
        more = True
        while more and not self._stopped:
            batch: list[_Entry] = []
            try:
                more = self._fill(batch, rest)
            except Exception as error:
                # If the caller's iterable raises, what it has already given is not dropped.
                if not batch:
                    if self._failures:
                        error.add_note(f"Before this error, {self._batch_error(rest)}")
                    raise
                rest.put_off.append(error)
            if batch:
                self._submit(batch)
        if self._failures:
            # The iterable's error waits in `rest`, which the caller might never read.
            raise self._batch_error(rest) from next(iter(rest.put_off), None)
        return self._tried

    def _batch_error(self, rest: _Rest[M]) -> BatchError:
        return BatchError(self._tried - len(self._failures), self._failures, rest)

    def _fill(self, batch: list[_Entry], rest: _Rest[M]) -> bool:
        """Returns whether there may be more."""
        batch_bytes = 0
        for message in rest:
            try:
                members = self.members_of(message)
            except InvalidRequest as error:
                if batch:
                    rest.taken_back.append(message)
                else:
                    self._record(message, error)
                return True
            batch_bytes += self.size_bytes(members)
            if batch and batch_bytes > MAX_MESSAGE_BYTES:
                rest.taken_back.append(message)
                return True
            batch.append(_Entry(message, members))
            if len(batch) == MAX_BATCH:
                return True
        return False

    def _submit(self, batch: list[_Entry]) -> None:
        outcomes: dict[str, Members | RowqError]
        entries = [{"Id": str(place), **entry.members} for place, entry in enumerate(batch)]
        try:
            answer = self.call(entries)
        except RowqError as error:
            self._stopped = True
            outcomes = {entry["Id"]: error for entry in entries}
        else:
            outcomes = {each["Id"]: each for each in answer.get("Successful", ())}
            for each in answer.get("Failed", ()):
                outcomes[each["Id"]] = errors.from_service(each["Code"], each.get("Message", ""))
        for place, entry in enumerate(batch):
            outcome = outcomes.get(str(place)) or errors.Unavailable("The answer left it out.")
            self._record(entry.message, outcome)

    def _record(self, message: M, outcome: Members | RowqError) -> None:
        if isinstance(outcome, RowqError):
            self._failures.append(Failure(self._tried, message, outcome))
            self._stopped |= self.stop_at_failure
        elif self.on_success:
            self.on_success(message, outcome)
        self._tried += 1
