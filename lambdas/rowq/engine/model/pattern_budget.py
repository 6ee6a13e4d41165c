"""The bound on the work of matching one message against a pattern.

Work is counted in steps, not in time, so that a message gets the same answer on every machine.
A step is about the cost of one comparison of short values.
"""

from typing import NamedTuple

from rowq.engine.base.errors import InvalidParameterValue

MAX_STEPS = 100_000
CHARACTERS_PER_STEP = 100
# CPython searches a longer text in linear time. In a shorter one it may compare the whole
# substring at every position.
_LINEAR_SEARCH_CHARACTERS = 30_000


class FilterTooCostly(InvalidParameterValue):
    pass


class Cost(NamedTuple):
    """The cost of a field's comparisons, for each value that they test."""

    steps: int = 1
    # How many times they read through a text, in units of a plain search.
    scans: int = 0
    # The extra scans that a search for a long substring can need in a short text.
    rescans: int = 0

    def plus(self, other: "Cost") -> "Cost":
        return Cost(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def of_text(self, length: int) -> int:
        scans = self.scans + (self.rescans if length < _LINEAR_SEARCH_CHARACTERS else 0)
        return self.steps + length * scans // CHARACTERS_PER_STEP


class Budget:
    __slots__ = ("_message_id", "_steps_left")

    def __init__(self, message_id: str, steps: int = MAX_STEPS) -> None:
        self._message_id = message_id
        self._steps_left = steps

    def spend(self, steps: int) -> None:
        """Call this before doing the work."""
        self._steps_left -= steps
        if self._steps_left < 0:
            raise FilterTooCostly(
                f"The filter needs more than {MAX_STEPS:,} steps to test the message "
                f"{self._message_id}. Use fewer comparisons, or name a field with fewer or "
                "shorter values."
            )
