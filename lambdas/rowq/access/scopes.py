"""A scope is the set of rights that a key or a role has on queues."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from rowq.engine import InvalidParameterValue

MAX_PATTERNS = 200

_PATTERN = re.compile(r"[A-Za-z0-9_.-]{1,80}\*?|\*")


class Right(StrEnum):
    SEND = "Send"
    CONSUME = "Consume"
    ADMIN = "Admin"


_OWNER = Right.ADMIN, "*"


@dataclass(frozen=True, slots=True)
class Scope:
    """Pairs of a right and a pattern, which is a queue's name or a prefix that ends in `*`."""

    pairs: frozenset[tuple[Right, str]] = frozenset()

    def __post_init__(self) -> None:
        if len(self.pairs) > MAX_PATTERNS:
            raise InvalidParameterValue(f"A scope has at most {MAX_PATTERNS} names and prefixes.")
        for right, pattern in self.pairs:
            if not _PATTERN.fullmatch(pattern):
                reason = "Must be a queue's name, or a prefix that ends in *."
                raise InvalidParameterValue.of(f"Scope.{right}", pattern, reason)

    @classmethod
    def of(cls, patterns: Mapping[str, Iterable[str]]) -> "Scope":
        return cls(frozenset((right, each) for right in Right for each in patterns.get(right, ())))

    def by_right(self) -> dict[str, list[str]]:
        patterns: dict[str, list[str]] = {}
        for right, pattern in sorted(self.pairs):
            patterns.setdefault(right.value, []).append(pattern)
        return patterns

    @property
    def owns_deployment(self) -> bool:
        return _OWNER in self.pairs

    def covers(self, queue: str, rights: Iterable[Right] = Right) -> bool:
        """Whether the scope has one of `rights` on the queue. Admin includes the other rights."""
        if self.owns_deployment:
            return True
        wanted = {Right.ADMIN, *rights}
        return any(
            queue.startswith(pattern[:-1]) if pattern.endswith("*") else queue == pattern
            for right, pattern in self.pairs
            if right in wanted
        )


NOTHING = Scope()
EVERYTHING = Scope.of({Right.ADMIN: ["*"]})
