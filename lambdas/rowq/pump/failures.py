"""Reading what went wrong from a function's error, or from its partial batch response."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from rowq.engine import MAX_VISIBILITY_S, ReleaseOutcome

# The member of a response that gives, by message id, the error and the outcome of a failed item.
DETAILS = "rowqFailures"
LISTED_ERROR = "The function listed the message in batchItemFailures."

# Together these leave room for the request id in the 4 KB that are kept of an error.
_MAX_HEADLINE_BYTES = 1_800
_MAX_STACK_BYTES = 2_000


class Failure(NamedTuple):
    # What happened, in words that are safe to log. The error itself may quote a message.
    summary: str
    # The error's type and text, and then any stack after a blank line. By default, the summary.
    error: str = ""
    outcome: ReleaseOutcome = ReleaseOutcome.RETRY
    # None leaves the time of a retry to the visibility timeout.
    delay_s: int | None = None

    def recorded(self, request_id: str, *, batch_size: int = 1) -> "Failure":
        """Add to the error which invocation it came from, and how many messages share it."""
        notes = [f"Request id: {request_id}"] if request_id else []
        if batch_size > 1:
            notes.append(f"The whole batch of {batch_size} failed, perhaps for another message.")
        # The notes follow the first paragraph, because the cause is derived from that one.
        headline, _, rest = (self.error or self.summary).strip().partition("\n\n")
        parts = _start_of(headline, _MAX_HEADLINE_BYTES), "\n".join(notes), rest
        return self._replace(error="\n\n".join(filter(None, parts)))


class FunctionFailed(Exception):
    """The function ran, and threw, timed out or gave a response that cannot be read."""

    def __init__(self, failure: Failure, request_id: str = "") -> None:
        super().__init__(failure.summary)
        self.failure = failure
        self.request_id = request_id


def thrown(error_type: str, text: str, error: str) -> Failure:
    """Lambda gives only the name of an exception's class, so that is what marks an outcome."""
    if error_type == "Defer" and re.fullmatch("[0-9]{1,5}", text):
        delay_s = min(int(text), MAX_VISIBILITY_S)
        return Failure("The function deferred it.", outcome=ReleaseOutcome.DEFER, delay_s=delay_s)
    if error_type == "Reject":
        return Failure("The function rejected it.", text, ReleaseOutcome.REJECT)
    name = error_type if re.fullmatch(r"[\w.$:<>]{1,100}", error_type, re.ASCII) else "an error"
    return Failure(f"The function failed with {name}.", error)


def from_error_payload(payload: bytes) -> Failure:
    """Read the JSON in which Lambda and its runtimes report an exception, a crash or a timeout."""
    report = None
    with suppress(ValueError, RecursionError):
        report = json.loads(payload)
    if not (isinstance(report, dict) and report.keys() & {"errorType", "errorMessage"}):
        return thrown("", "", payload[:_MAX_HEADLINE_BYTES].decode(errors="replace"))
    error_type, text = (str(report.get(name) or "") for name in ("errorType", "errorMessage"))
    headline = _start_of(": ".join(filter(None, [error_type, text])), _MAX_HEADLINE_BYTES)
    return thrown(error_type, text, f"{headline}\n\n{_stack(report)}")


def _stack(report: dict[str, Any]) -> str:
    """Node.js calls it `trace`. Go's frames are objects, and other runtimes' are text."""
    frames = report.get("stackTrace") or report.get("trace") or []
    lines = frames if isinstance(frames, list) else [frames]
    stack = "\n".join(
        each.rstrip() if isinstance(each, str) else json.dumps(each) for each in lines
    )
    if stack.startswith('  File "'):
        # Python lists the innermost frame last.
        return stack.encode(errors="replace")[-_MAX_STACK_BYTES:].decode(errors="ignore")
    return _start_of(stack, _MAX_STACK_BYTES)


def _start_of(text: str, max_bytes: int) -> str:
    return text[:max_bytes].encode(errors="replace")[:max_bytes].decode(errors="ignore")


def has_details(payload: bytes) -> bool:
    """Whether a response was written for rowq, and so is certainly meant to report failures."""
    with suppress(ValueError, RecursionError, AttributeError):
        return DETAILS.encode() in payload and bool(json.loads(payload).get(DETAILS))
    return False


def reported(payload: bytes, message_ids: Collection[str], request_id: str) -> dict[str, Failure]:
    """The failures by id, under Lambda's rules for ReportBatchItemFailures.

    A malformed response raises `FunctionFailed`, which fails the whole batch.
    """

    def malformed(reason: str) -> FunctionFailed:
        return FunctionFailed(Failure(f"The function's response {reason}."), request_id)

    try:
        response = json.loads(payload or b"null")
        items = None if response is None else response.get("batchItemFailures")
        if not isinstance(items, list | None):
            raise TypeError
        failed = {item["itemIdentifier"] for item in items or ()}
    except (ValueError, RecursionError, AttributeError, TypeError, KeyError):
        raise malformed("is not in the form of a partial batch response") from None
    if not failed.issubset(message_ids):
        raise malformed("has an itemIdentifier that names no message of the batch")
    details = (response or {}).get(DETAILS) or {}
    if not (isinstance(details, dict) and failed.issuperset(details)):
        raise malformed(f"must list each key of {DETAILS} in batchItemFailures")
    return {each: _item(details.get(each, {})).recorded(request_id) for each in failed}


def _item(detail: object) -> Failure:
    """A mistake in one item's details costs only that item a retry, and is recorded on it."""
    given = detail if isinstance(detail, dict) else {"error": None}
    error, outcome = given.get("error", ""), given.get("outcome", ReleaseOutcome.RETRY)
    delay_s = given.get("delaySeconds")
    is_delay = type(delay_s) is int and 0 <= delay_s <= MAX_VISIBILITY_S
    if not (
        isinstance(error, str)
        and outcome in list(ReleaseOutcome)
        and (delay_s is None or (is_delay and outcome != ReleaseOutcome.REJECT))
        and given.keys() <= {"error", "outcome", "delaySeconds"}
    ):
        summary = (
            f"An entry of {DETAILS} takes an error (text), an outcome (RETRY, DEFER or REJECT) "
            f"and, unless it rejects, delaySeconds (0 to {MAX_VISIBILITY_S})."
        )
        return Failure(summary, f"{summary}\n\n{json.dumps(detail)[:_MAX_STACK_BYTES]}")
    return Failure(LISTED_ERROR, error.strip(), ReleaseOutcome(outcome), delay_s)
