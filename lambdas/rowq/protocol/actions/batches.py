"""Runs a batch action, in which each entry succeeds or fails on its own."""

import re
from collections.abc import Awaitable, Callable, Sequence
from operator import itemgetter
from typing import TypeVar

from rowq.engine import QueueError
from rowq.protocol.actions.call import Call
from rowq.protocol.dialects import SQS, Dialect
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

Prepared = TypeVar("Prepared")
Result = TypeVar("Result")


def single_result(results: Sequence[Result | QueueError]) -> Result:
    """Return the result of a batch of one entry, or raise its error."""
    (result,) = results
    if isinstance(result, QueueError):
        raise result
    return result


async def run_batch(
    call: Call,
    prepare: Callable[[Members], Prepared],
    perform: Callable[[list[Prepared]], Awaitable[Sequence[Result | QueueError]]],
    describe: Callable[[Members, Prepared, Result], Members] | None = None,
    *,
    member: str = "Entries",
    dialect: Dialect = SQS,
) -> Members:
    """Convert each entry with `prepare`, then pass all the valid ones to `perform`.

    An entry fails if `prepare` raises a `QueueError` for it, or `perform` returns one for it.
    `describe` gives the members to report for a successful entry.
    """
    entries: list[Members] = call.input[member]
    _check_entries(call.action, entries)
    valid, prepared, successful, failed = [], [], [], []
    for entry in entries:
        try:
            prepared.append(prepare(entry))
            valid.append(entry)
        except QueueError as error:
            failed.append(_failed(entry, error, dialect))
    for entry, item, result in zip(valid, prepared, await perform(prepared), strict=True):
        if isinstance(result, QueueError):
            failed.append(_failed(entry, result, dialect))
        elif describe:
            successful.append({"Id": entry["Id"], **describe(entry, item, result)})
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


def _failed(entry: Members, error: QueueError, dialect: Dialect) -> Members:
    failure = Failure.of(error)
    return {
        "Id": entry["Id"],
        "SenderFault": True,
        "Code": dialect.describe_error(failure)[0],
        "Message": failure.message,
    }
