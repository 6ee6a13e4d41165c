"""The types of value that a queue attribute can have."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from rowq.engine.model.backoff import MAX_BACKOFF_S, MAX_MULTIPLIER, Backoff
from rowq.engine.model.rate_limit import MAX_BURST, MAX_PER_SECOND, MAX_PERIOD_S, RateLimit
from rowq.engine.model.redrive_policies import (
    MAX_RECEIVES,
    MAX_SOURCES,
    RedriveAllowPolicy,
    RedrivePolicy,
)

MAX_POLICY_CHARACTERS = 20_480

# Tells the command line and the console how a person writes the value.
Notation = Literal["duration", "number", "flag", "backoff", "rate", "text"]


class ValueType(NamedTuple):
    # Returns the value in its stored form, or raises ValueError saying what is allowed.
    normalise: Callable[[str], str]
    # The allowed values, in Markdown, for the reference page.
    allowed: str
    notation: Notation = "text"

    def optional(self) -> "ValueType":
        """Also accept the empty string, which unsets the attribute."""
        return self._replace(normalise=lambda value: value and self.normalise(value))

    def unset_by(self, default: str) -> "ValueType":
        """Both the default and the empty string unset the attribute."""
        return self._replace(
            normalise=lambda value: "" if value in ("", default) else self.normalise(value)
        )

    def off_at_zero(self) -> "ValueType":
        """Both 0 and the empty string unset the attribute."""
        return self._replace(normalise=lambda value: self.normalise(value or "0").lstrip("0"))


def number(low: int, high: int, notation: Notation = "number") -> ValueType:
    def normalise(value: str) -> str:
        if not (re.fullmatch(r"[0-9]{1,18}", value) and low <= int(value) <= high):
            raise ValueError(f"Must be a whole number from {low} to {high}.")
        return str(int(value))

    unit = " seconds" if notation == "duration" else ""
    return ValueType(normalise, f"{low:,} to {high:,}{unit}", notation)


def seconds(low: int, high: int) -> ValueType:
    return number(low, high, "duration")


def one_of(*choices: str) -> ValueType:
    def normalise(value: str) -> str:
        if value not in choices:
            raise ValueError(f"Must be {' or '.join(choices)}.")
        return value

    return ValueType(normalise, " or ".join(f"`{choice}`" for choice in choices))


def flag(*choices: str) -> ValueType:
    """Like `one_of`, but ignoring case."""
    exact = one_of(*choices)
    return ValueType(lambda value: exact.normalise(value.lower()), exact.allowed, "flag")


def _kms_key(value: str) -> str:
    if not re.fullmatch(r"[\w:/-]{0,2048}", value, re.ASCII):
        raise ValueError("Must be the id, alias or ARN of a KMS key.")
    return value


def _access_policy(value: str) -> str:
    """Check only the length. `rowq.access` enforces policies, so it validates their contents."""
    if len(value) > MAX_POLICY_CHARACTERS:
        raise ValueError(f"Must be at most {MAX_POLICY_CHARACTERS} characters long.")
    return value


BOOLEAN = flag("true", "false")
KMS_KEY_ID = ValueType(_kms_key, "a key's id, alias or ARN")
ACCESS_POLICY = ValueType(_access_policy, f"JSON, up to {MAX_POLICY_CHARACTERS:,} characters")
BACKOFF = ValueType(
    lambda text: Backoff.parse(text).to_json(),
    f"JSON with `initialSeconds` and `maximumSeconds` (1 to {MAX_BACKOFF_S:,}), and `multiplier` "
    f"(1 to {MAX_MULTIPLIER})",
    "backoff",
)
RATE_LIMIT = ValueType(
    lambda text: RateLimit.parse(text).to_json(),
    f"JSON with `limit` (up to {MAX_PER_SECOND:,} a second), `periodSeconds` (1 to "
    f"{MAX_PERIOD_S:,}) and optionally `burst` (1 to {MAX_BURST:,})",
    "rate",
)
REDRIVE_POLICY = ValueType(
    lambda text: RedrivePolicy.parse(text).to_json(),
    f"JSON with `deadLetterTargetArn` and `maxReceiveCount` (1 to {MAX_RECEIVES:,})",
)
REDRIVE_ALLOW_POLICY = ValueType(
    lambda text: RedriveAllowPolicy.parse(text).to_json(),
    "JSON with `redrivePermission`: `allowAll`, `denyAll`, or `byQueue` with 1 to "
    f"{MAX_SOURCES} `sourceQueueArns`",
)
