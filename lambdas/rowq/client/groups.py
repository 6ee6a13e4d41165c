"""A queue's message groups, as `ListGroups` describes them."""

import json
from collections.abc import Iterable
from datetime import timedelta
from heapq import nlargest
from typing import NamedTuple

from rowq.client.stats import COUNT_ATTRIBUTES
from rowq.client.transport import Members


class Group(NamedTuple):
    id: str
    available: int
    in_flight: int
    delayed: int
    oldest_age: timedelta
    # The names of the limits that keep its available messages waiting.
    held_back_by: tuple[str, ...]
    # What `set_group_limits` has given it. None stands for the queue's limit.
    paused: bool
    rate_limit: dict[str, int] | None
    max_in_flight: int | None

    @classmethod
    def of(cls, members: Members) -> "Group":
        available, in_flight, delayed = (members[name] for name in COUNT_ATTRIBUTES)
        return cls(
            members["MessageGroupId"],
            available,
            in_flight,
            delayed,
            timedelta(seconds=members["ApproximateAgeOfOldestMessage"]),
            tuple(members.get("HeldBackBy", ())),
            members["Paused"],
            json.loads(members.get("RateLimit", "null")),
            members.get("MaxInFlight"),
        )


def largest(listed: Iterable[Members], limit: int) -> list[Group]:
    """Each page ranks only its own groups, and a busy group can be on several."""
    groups = {group.id: group for group in map(Group.of, listed)}.values()
    return nlargest(limit, groups, key=lambda each: each.available + each.in_flight + each.delayed)
