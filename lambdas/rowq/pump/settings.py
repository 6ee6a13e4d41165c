"""A push consumer's settings. The limits are those of Lambda's event source mapping."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rowq.engine import MAX_BATCH, InvalidParameterValue, Pattern
from rowq.store.payloads import Pointer

MAX_BATCH_SIZE = 10_000
MAX_WINDOW_S = 300
MAX_CONCURRENCY = 1_000
MAX_FILTERS = 10
MAX_TIMEOUT_S = 900
# The default is a tenth of an account's usual quota, which rowq's own functions also use.
CONCURRENCY = 100


@dataclass(frozen=True, kw_only=True)
class Settings:
    batch_size: int = MAX_BATCH
    window_s: int = 0
    max_concurrency: int = CONCURRENCY
    reports_failures: bool = False
    filters: tuple[str, ...] = ()
    # The timeout of the consumer's function.
    timeout_s: int = MAX_TIMEOUT_S

    def check(self, *, fifo: bool) -> None:
        """Raises `InvalidParameterValue`."""
        for what, value, least, most in [
            ("batch size", self.batch_size, 1, MAX_BATCH_SIZE),
            ("batching window, in seconds,", self.window_s, 0, MAX_WINDOW_S),
            ("maximum concurrency", self.max_concurrency, 1, MAX_CONCURRENCY),
            ("number of filters", len(self.filters), 0, MAX_FILTERS),
            ("function's timeout, in seconds,", self.timeout_s, 1, MAX_TIMEOUT_S),
        ]:
            if type(value) is not int or not least <= value <= most:
                raise InvalidParameterValue(
                    f"The {what} must be a whole number from {least} to {most}, not {value!r}."
                )
        if fifo and (self.window_s or self.batch_size > MAX_BATCH):
            raise InvalidParameterValue(
                f"A FIFO queue takes no batching window, and a batch size of at most {MAX_BATCH}."
            )
        if self.batch_size > MAX_BATCH and not self.window_s:
            raise InvalidParameterValue(f"A batch size above {MAX_BATCH} needs a batching window.")
        for text in self.filters:
            Pattern.parse(text)
            _pattern_for_pointers(text)

    def matches(self, record: Mapping[str, Any]) -> bool:
        """A large payload is not downloaded, so its pointer passes every rule on the body."""
        if not self.filters:
            return True
        is_pointer = Pointer.in_body(record["body"])
        patterns = (for_pointers if is_pointer else whole for whole, for_pointers in self._patterns)
        return any(pattern is None or pattern.may_match(record) for pattern in patterns)

    @cached_property
    def _patterns(self) -> list[tuple[Pattern, Pattern | None]]:
        return [(Pattern.parse(text), _pattern_for_pointers(text)) for text in self.filters]


class FilterConflict(InvalidParameterValue):
    def __init__(self, queue: str, first: str, second: str) -> None:
        super().__init__(
            f"The queue {queue} cannot have a second consumer beside one with filters, which "
            "deletes every message that it does not match. Use one queue for each consumer, or "
            f"one consumer that handles every kind of message. The two are {first} and {second}."
        )


def _pattern_for_pointers(text: str) -> Pattern | None:
    """The pattern without its rules on the body, or None if it has no other rules."""
    rules = _without_body_rules(json.loads(text))
    compact = json.dumps(rules, ensure_ascii=False, separators=(",", ":"))
    return Pattern.parse(compact) if rules else None


def _without_body_rules(pattern: dict[str, Any]) -> dict[str, Any]:
    rules = {name: rule for name, rule in pattern.items() if name not in ("body", "$or")}
    branches = [_without_body_rules(branch) for branch in pattern.get("$or", ())]
    return rules | {"$or": branches} if branches and all(branches) else rules
