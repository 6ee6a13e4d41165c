"""What is timed, and how it may grow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.breadth.site import Site

# The most that ten times the size may cost, with room for noise. Quadratic growth costs 100.
FLAT = 2
LINEAR = 16


class Case(NamedTuple):
    # The action and, after a comma, what tells this case from its others.
    name: str
    # FLAT if only the service around the job is larger, and LINEAR if the job itself is.
    growth: float
    # Not timed. It is called anew for each round, and returns what the interface is to be given.
    prepare: Callable[[Site], Any]

    @property
    def action(self) -> str:
        return self.name.partition(",")[0]


@dataclass(frozen=True)
class Interface:
    name: str
    cases: Sequence[Case]
    # From a site, an action and what its case prepared, to the call that is timed. That must
    # raise if the action fails.
    ready: Callable[[Site, str, Any], Callable[[], object]] = lambda site, action, act: act
