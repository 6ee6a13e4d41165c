"""A scope is the set of rights that a key or a role has on queues and topics."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from rowq.engine import InvalidParameterValue

MAX_PATTERNS = 200

_PATTERN = re.compile(r"[A-Za-z0-9_.-]{1,80}\*?|\*")
_TOPIC_PATTERN = re.compile(r"[A-Za-z0-9_.-]{1,256}\*?|\*")


class Right(StrEnum):
    SEND = "Send"
    CONSUME = "Consume"
    ADMIN = "Admin"
    PUBLISH = "Publish"
    SUBSCRIBE = "Subscribe"
    TOPIC_ADMIN = "TopicAdmin"


QUEUE_RIGHTS = Right.SEND, Right.CONSUME, Right.ADMIN
# Topics have rights of their own, because a topic and a queue may share a name.
TOPIC_RIGHTS = Right.PUBLISH, Right.SUBSCRIBE, Right.TOPIC_ADMIN
_OWNER = Right.ADMIN, "*"


@dataclass(frozen=True, slots=True)
class Scope:
    """Pairs of a right and a pattern, which is a name or a prefix that ends in `*`."""

    pairs: frozenset[tuple[Right, str]] = frozenset()

    def __post_init__(self) -> None:
        if len(self.pairs) > MAX_PATTERNS:
            raise InvalidParameterValue(f"A scope has at most {MAX_PATTERNS} names and prefixes.")
        for right, pattern in self.pairs:
            kind, form = ("topic", _TOPIC_PATTERN) if right in TOPIC_RIGHTS else ("queue", _PATTERN)
            if not form.fullmatch(pattern):
                reason = f"Must be a {kind}'s name, or a prefix that ends in *."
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

    def covers(self, queue: str, rights: Iterable[Right] = QUEUE_RIGHTS) -> bool:
        """Whether the scope has one of `rights` on the queue. Admin includes the other rights."""
        return self.owns_deployment or self._has_any({Right.ADMIN, *rights}, queue)

    def covers_topic(self, topic: str, rights: Iterable[Right] = TOPIC_RIGHTS) -> bool:
        """Whether the scope has one of `rights` on the topic. TopicAdmin includes the others."""
        return self.owns_deployment or self._has_any({Right.TOPIC_ADMIN, *rights}, topic)

    def _has_any(self, wanted: set[Right], name: str) -> bool:
        return any(
            name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern
            for right, pattern in self.pairs
            if right in wanted
        )


NOTHING = Scope()
EVERYTHING = Scope.of({Right.ADMIN: ["*"]})
