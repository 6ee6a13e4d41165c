"""Processing the records of a Lambda function's SQS event one by one."""

import inspect
import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

from rowq.client.error_text import drop_own_frames, error_text
from rowq.client.outcomes import Defer, Reject, check_has_run, report_failure

log = logging.getLogger(__name__)

# Lambda rejects a response of more than 6 MB, and a batch can have 10,000 records.
MAX_ERRORS_CHARACTERS = 4_000_000

Record = dict[str, Any]


def process_records(event: Mapping[str, Any], handle: Callable[[Record], object]) -> dict[str, Any]:
    """Call `handle` with each record, and return the response for the function to give.

    An exception, a `Defer` or a `Reject` applies to its own record only. The later records of its
    FIFO group are skipped. The response also works with SQS, which retries every listed record.
    """
    if inspect.iscoroutinefunction(handle) or inspect.isgeneratorfunction(handle):
        # Calling it would run none of its code, and every message would be deleted.
        raise TypeError("The handler must be an ordinary function, not async or a generator.")
    failures: dict[str, dict[str, Any]] = {}
    stopped_groups = set()
    for record in event["Records"]:
        # On a standard queue a message group only names a tenant, and brings no order.
        is_fifo = record["eventSourceARN"].endswith(".fifo")
        group = record["attributes"]["MessageGroupId"] if is_fifo else record["messageId"]
        failure = {"outcome": "DEFER"} if group in stopped_groups else _attempt(handle, record)
        if failure:
            failures[record["messageId"]] = failure
            stopped_groups.add(group)
    _shorten_errors(failures)
    return {
        "batchItemFailures": [{"itemIdentifier": each} for each in failures],
        "rowqFailures": failures,
    }


def _attempt(handle: Callable[[Record], object], record: Record) -> dict[str, Any] | None:
    try:
        check_has_run(handle(record))
    except Defer as defer:
        return {"outcome": "DEFER", "delaySeconds": defer.delay_s}
    except Exception as error:
        drop_own_frames(error)
        log.error("The handler failed on message %s.", record["messageId"], exc_info=error)
        report_failure(error)
        outcome = "REJECT" if isinstance(error, Reject) else "RETRY"
        return {"outcome": outcome, "error": error_text(error)}
    return None


def _shorten_errors(failures: Mapping[str, dict[str, Any]]) -> None:
    for failure in failures.values():
        while len(json.dumps(failure.get("error"))) > MAX_ERRORS_CHARACTERS // len(failures):
            failure["error"] = failure["error"][: len(failure["error"]) * 3 // 4]
