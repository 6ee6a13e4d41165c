"""What the three batch actions share, and their single forms."""

import re
from collections.abc import Awaitable, Callable, Sequence
from operator import itemgetter
from typing import TypeVar

from rowq.engine import QueueError
from rowq.protocol.actions.call import Call
from rowq.protocol.errors import (
    BatchEntryIdsNotDistinct,
    EmptyBatchRequest,
    Failure,
    InvalidBatchEntryId,
    TooManyEntriesInBatchRequest,
)
from rowq.protocol.model import Members

MAX_ENTRIES = 10

_ENTRY_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")

Work = TypeVar("Work")
Outcome = TypeVar("Outcome")


def only(outcomes: Sequence[Outcome | QueueError]) -> Outcome:
    """The outcome of a batch of one, raised if it is a refusal."""
    (outcome,) = outcomes
    if isinstance(outcome, QueueError):
        raise outcome
    return outcome


async def run_batch(
    call: Call,
    prepare: Callable[[Members], Work],
    perform: Callable[[list[Work]], Awaitable[Sequence[Outcome | QueueError]]],
    describe: Callable[[Members, Work, Outcome], Members] | None = None,
) -> Members:
    """An entry fails alone if `prepare` raises a refusal, or `perform` returns one in its place."""
    entries: list[Members] = call.input["Entries"]
    _check_entries(call.action, entries)
    ready, works, successful, failed = [], [], [], []
    for entry in entries:
        try:
            works.append(prepare(entry))
            ready.append(entry)
        except QueueError as error:
            failed.append(_failed(entry, error))
    for entry, work, outcome in zip(ready, works, await perform(works), strict=True):
        if isinstance(outcome, QueueError):
            failed.append(_failed(entry, outcome))
        elif describe:
            successful.append({"Id": entry["Id"], **describe(entry, work, outcome)})
        else:
            successful.append({"Id": entry["Id"]})
    return {"Successful": successful, "Failed": failed}


def _check_entries(action: str, entries: list[Members]) -> None:
    if not entries:
        raise EmptyBatchRequest(
            f"There should be at least one {action}RequestEntry in the request."
        )
    if len(entries) > MAX_ENTRIES:
        raise TooManyEntriesInBatchRequest(
            f"Maximum number of entries per request are {MAX_ENTRIES}. "
            f"You have sent {len(entries)}."
        )
    ids = list(map(itemgetter("Id"), entries))
    if not all(map(_ENTRY_ID.fullmatch, ids)):
        raise InvalidBatchEntryId(
            "A batch entry id can only contain alphanumeric characters, hyphens and "
            "underscores. It can be at most 80 letters long."
        )
    if len(set(ids)) < len(ids):
        raise BatchEntryIdsNotDistinct(f"Id {max(ids, key=ids.count)} repeated.")


def _failed(entry: Members, error: QueueError) -> Members:
    failure = Failure.of(error)
    return {
        "Id": entry["Id"],
        "SenderFault": True,
        "Code": failure.query_code,
        "Message": failure.message,
    }
