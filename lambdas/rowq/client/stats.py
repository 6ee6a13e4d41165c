"""The statistics of a queue."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

COUNT_ATTRIBUTES = [
    f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")
]
_AGE = "ApproximateAgeOfOldestMessage"
STATS_ATTRIBUTES = (*COUNT_ATTRIBUTES, _AGE, "Paused")


class Counts(NamedTuple):
    available: int
    in_flight: int
    delayed: int


class Stats(NamedTuple):
    available: int
    in_flight: int
    delayed: int
    oldest_age: timedelta
    paused: bool

    @classmethod
    def of(cls, attributes: Mapping[str, str]) -> "Stats":
        available, in_flight, delayed = (int(attributes[name]) for name in COUNT_ATTRIBUTES)
        oldest_age = timedelta(seconds=int(attributes[_AGE]))
        return cls(available, in_flight, delayed, oldest_age, attributes["Paused"] == "true")
