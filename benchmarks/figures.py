"""What a benchmark reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    """A measurement, and the budget that it is held to, if any."""

    name: str
    value: float
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""

    @classmethod
    def median_of(cls, name: str, values: Sequence[float], **budget: float | None) -> "Figure":
        note = f"from {min(values):.2f} to {max(values):.2f}"
        return cls(name, median(values), note=note, **budget)

    @property
    def missed(self) -> bool:
        return (self.at_most is not None and self.value > self.at_most) or (
            self.at_least is not None and self.value < self.at_least
        )

    def __str__(self) -> str:
        bounds = {"at most": self.at_most, "at least": self.at_least}
        budget = ", ".join(
            f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None
        )
        verdict = "MISSED" if self.missed else "met" if budget else ""
        value = f"{self.value:,.{0 if self.value >= 100 else 2}f}"
        return f"  {self.name:<52}{value:>8}  {budget:<12} {verdict:<7}{self.note}".rstrip()
