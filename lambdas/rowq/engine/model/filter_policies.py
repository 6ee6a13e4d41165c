"""SNS's filter policies: the pattern language, applied to a message's attributes or to its body."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from rowq.engine.model.messages import Attribute
from rowq.engine.model.pattern_budget import Budget
from rowq.engine.model.pattern_operators import reject
from rowq.engine.model.patterns import Test, compile_policy, decode_pattern, decode_values

MAX_FILTER_CHARACTERS = 32 * 1024
# For all of a topic's filters, on all the messages of one publish.
MAX_PUBLISH_STEPS = 1_000_000

_NAME = "FilterPolicy"
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]|\\.)*")|\s+')


class FilterScope(StrEnum):
    ATTRIBUTES = "MessageAttributes"
    BODY = "MessageBody"


class FilterInput:
    """A message as policies see it. Each part is decoded once, however many policies read it."""

    def __init__(self, body: str, attributes: Mapping[str, Attribute]) -> None:
        self._body = body
        self._attributes = attributes

    @functools.cached_property
    def body(self) -> dict[str, Any] | None:
        """None unless it is a JSON object."""
        decoded = decode_values(self._body)
        return decoded if isinstance(decoded, dict) else None

    @functools.cached_property
    def attributes(self) -> dict[str, Any] | None:
        """None if there are none: in SNS even `"exists": false` does not match such a message."""
        if not self._attributes:
            return None
        return {
            name: _value(data_type, value)
            for name, (data_type, value) in self._attributes.items()
            if isinstance(value, str)
        }


@dataclass(frozen=True, slots=True)
class FilterPolicy:
    # The policy without its white space, so that its layout does not make it a different policy.
    text: str
    scope: FilterScope
    _test: Test = field(repr=False, compare=False)

    @staticmethod
    @functools.lru_cache(maxsize=2048)
    def parse(text: str, scope: FilterScope) -> "FilterPolicy":
        """Cached, because each process reads a busy topic's policies again every second."""
        tree = decode_pattern(text, MAX_FILTER_CHARACTERS)
        test = compile_policy(tree, _NAME)
        if scope is FilterScope.ATTRIBUTES:
            _check_flat(tree)
        return FilterPolicy(_STRING_OR_SPACE.sub(r"\1", text), scope, test)

    def matches(self, message: FilterInput, budget: Budget) -> bool:
        """Raises `FilterTooCostly` if the budget runs out."""
        fields = message.body if self.scope is FilterScope.BODY else message.attributes
        return fields is not None and self._test(fields, budget)


def _check_flat(tree: dict[str, Any]) -> None:
    for name, rule in tree.items():
        if name == "$or":
            for branch in rule:
                _check_flat(branch)
        elif isinstance(rule, dict):
            reject(f"{_NAME}.{name}", "only the FilterPolicyScope MessageBody allows nesting")


def _value(data_type: str, text: str) -> Any:
    if data_type.startswith("Number"):
        # Patterns take bytes for a number that has not been converted yet.
        return text.encode()
    return decode_values(text) if data_type == "String.Array" else text
