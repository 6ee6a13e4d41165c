"""Running checks in order, and judging each."""

import time
from collections.abc import Collection, Iterator
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Literal, NamedTuple

import rowq
from rowq_cli.check import account, causes, endpoints, features
from rowq_cli.check.trial import EXPIRY_S, Check, Skipped, Trial, Wrong
from rowq_cli.connection import cause_of

# A new account may run as few as ten Lambda instances, and the service needs some for itself.
AT_ONCE = 4

# These run alone, and nothing else can pass without them.
FIRST = [endpoints.SIGNATURE, features.ROUND_TRIP]
REST = [*endpoints.CHECKS, *features.CHECKS, *account.CHECKS]
NAMES = [check.name for check in FIRST + REST]


class Result(NamedTuple):
    name: str
    status: Literal["passed", "failed", "skipped"]
    ms: int | None
    detail: str
    cause: str | None = None
    error: rowq.RowqError | None = None


def run(trial: Trial, names: Collection[str]) -> Iterator[Result]:
    """The checks that are named, or all. The first two always run."""
    waiting = FIRST + [check for check in REST if not names or check.name in names]
    for _ in FIRST:
        yield (result := judge(trial, waiting.pop(0)))
        if result.status == "failed":
            reason = f"It needs {result.name} to pass."
            yield from (Result(check.name, "skipped", None, reason) for check in waiting)
            return
    # Unlike an executor's, these threads are not waited for, so Ctrl-C need not sit out a poll.
    with ThreadPool(AT_ONCE) as pool:
        yield from pool.imap_unordered(partial(judge, trial), waiting)


def judge(trial: Trial, check: Check) -> Result:
    started_s = time.perf_counter()
    cause, met = None, None
    try:
        detail = check.run(trial)
    except Skipped as skipped:
        return Result(check.name, "skipped", None, str(skipped))
    except Wrong as wrong:
        detail, cause = str(wrong), wrong.cause or check.cause
    except rowq.RowqError as error:
        met = cause_of(error)
        detail, cause = str(met), causes.of(met) or check.cause
    except (LookupError, ValueError, TypeError) as error:
        detail = f"An answer could not be read: {error!r}"
        cause = "The service is not rowq, or is of another version than this command."
    status: Literal["passed", "failed"] = "failed" if cause else "passed"
    return Result(check.name, status, _ms_since(started_s), detail, cause, met)


def clear(trial: Trial) -> Result:
    started_s = time.perf_counter()
    left = trial.clear()
    if not left:
        return Result("removal", "passed", _ms_since(started_s), "Nothing is left behind.")
    error = next(iter(left.values()))
    cause = causes.of(error) or "The service stopped answering."
    return Result(
        "removal",
        "failed",
        _ms_since(started_s),
        f"Could not remove {', '.join(sorted(left))}: {error}",
        f"{cause} A scratch queue deletes itself after {EXPIRY_S // 60} idle minutes.",
    )


def _ms_since(started_s: float) -> int:
    return round((time.perf_counter() - started_s) * 1000)
