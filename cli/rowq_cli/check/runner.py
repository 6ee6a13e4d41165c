"""Running the checks, and turning each outcome into a `Result`."""

import time
from collections.abc import Collection, Iterator
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Literal, NamedTuple

import rowq
from rowq_cli.check import account, endpoints, features
from rowq_cli.check.context import EXPIRY_S, PREFIX, Check, CheckContext, CheckFailed, CheckSkipped
from rowq_cli.connection import cause_of

# A new account may run as few as ten Lambda instances, and the service needs some for itself.
CONCURRENCY = 4

# These run first, one at a time, because no other check can pass without them.
PREREQUISITES = [endpoints.signature, features.round_trip]
OTHERS = [
    value
    for module in (endpoints, features, account)
    for value in vars(module).values()
    if isinstance(value, Check) and value not in PREREQUISITES
]
NAMES = [check.name for check in PREREQUISITES + OTHERS]

# The likely causes of errors that any check can get, by their codes.
_CAUSES = {
    "MissingAuthenticationToken": (
        "The request was signed, so its Authorization header was dropped on the way, by API "
        "Gateway or by something in front of it. No key can work here until it gets through. "
        "Meanwhile roles can call the IAM endpoint (try --role), and a sidecar serves any client."
    ),
    "IncompleteSignature": "Something on the way rewrites Authorization or X-Amz-Date.",
    "SignatureDoesNotMatch": (
        "The key's secret is wrong, the region is not the stack's, or this machine's clock is "
        "out. If they are right, something on the way changes the body, the path or a signed "
        "header such as Host."
    ),
    "InvalidClientTokenId": (
        "This service has no such key. It is another deployment's, has been revoked, or is an "
        "IAM key. A changed admin key takes 30 s to apply."
    ),
    "AccessDenied": f"The caller needs the admin right on {PREFIX}*.",
    "RequestThrottled": "DynamoDB is throttling. Look at the tables' throttle metrics.",
    "InvalidAction": "The service is older than this command. Deploy again.",
    "InvalidAttributeName": "The service is older than this command, or is not rowq.",
}


class Result(NamedTuple):
    name: str
    status: Literal["passed", "failed", "skipped"]
    ms: int | None
    detail: str
    cause: str | None = None
    error: rowq.RowqError | None = None


def run(context: CheckContext, names: Collection[str]) -> Iterator[Result]:
    """Run the prerequisites, then the named checks, or all of them if none is named."""
    waiting = PREREQUISITES + [check for check in OTHERS if not names or check.name in names]
    for _ in PREREQUISITES:
        yield (result := run_check(context, waiting.pop(0)))
        if result.status == "failed":
            reason = f"It needs {result.name} to pass."
            yield from (Result(check.name, "skipped", None, reason) for check in waiting)
            return
    # Unlike an executor, a ThreadPool does not wait for a long poll to end after Ctrl-C.
    with ThreadPool(CONCURRENCY) as pool:
        yield from pool.imap_unordered(partial(run_check, context), waiting)


def run_check(context: CheckContext, check: Check) -> Result:
    started_s = time.perf_counter()
    cause, service_error = None, None
    try:
        detail = check.run(context)
    except CheckSkipped as skipped:
        return Result(check.name, "skipped", None, str(skipped))
    except CheckFailed as failure:
        detail, cause = str(failure), failure.cause or check.cause
    except rowq.RowqError as error:
        service_error = cause_of(error)
        detail, cause = str(service_error), _CAUSES.get(service_error.code, check.cause)
    except (LookupError, ValueError, TypeError) as error:
        detail = f"An answer could not be read: {error!r}"
        cause = "The service is not rowq, or is of another version than this command."
    status: Literal["passed", "failed"] = "failed" if cause else "passed"
    return Result(check.name, status, _ms_since(started_s), detail, cause, service_error)


def clean_up(context: CheckContext) -> Result:
    started_s = time.perf_counter()
    left = context.clean_up()
    if not left:
        return Result("removal", "passed", _ms_since(started_s), "Nothing is left behind.")
    error = next(iter(left.values()))
    cause = _CAUSES.get(error.code, "The service stopped answering.")
    return Result(
        "removal",
        "failed",
        _ms_since(started_s),
        f"Could not remove {', '.join(sorted(left))}: {error}",
        f"{cause} A scratch queue deletes itself after {EXPIRY_S // 60} idle minutes.",
    )


def _ms_since(started_s: float) -> int:
    return round((time.perf_counter() - started_s) * 1000)
