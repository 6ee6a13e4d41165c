"""Promise 9 for each group, under the queue's limits and under those that a group is given."""

from collections import defaultdict
from math import inf

from tests.simulation.limit_checks import (
    places_maybe_taken,
    rate_and_burst,
    too_fast,
    too_many,
    values_between,
)

_OWN = {"GroupRateLimit": "rate", "GroupMaxInFlight": "max_in_flight", "Paused": "paused"}


def lives_by_group(queue):
    groups = defaultdict(list)
    for life in queue.lives.values():
        groups[life.message.group_id].append(life)
    groups.pop(None, None)
    return groups


def periods(queue, group, attribute):
    """Each value that may have applied to the group, with the time from and until which."""
    changes = [each for each in queue.of("limit_group") if each.asked["group"] == group]
    changes = [each for each in changes if not each.was_refused]
    # Each change replaces all of the override.
    own = [(None, -inf, min((each.end for each in changes if each.succeeded), default=inf))]
    for change in changes:
        later = [each.end for each in changes if each.succeeded and each.start > change.end]
        own.append((change.asked.get(_OWN[attribute]), change.start, min(later, default=inf)))
    inherited = [("", -inf, inf)] if attribute == "Paused" else queue.periods(attribute)
    found = [(str(value), since, until) for value, since, until in own if value]
    for _, since, until in (each for each in own if not each[0]):
        found += [
            (value, max(since, start), min(until, end))
            for value, start, end in inherited or [("", -inf, inf)]
            if start <= until and since <= end
        ]
    return sorted(found, key=lambda each: each[1])


def over_a_groups_rate(queue):
    # A purge ends the queue's groups, and with them what they have used.
    for group, lives in lives_by_group(queue).items() if queue.limits_groups else ():
        rates = periods(queue, group, "GroupRateLimit")
        purges = [("", each.start, each.end + 1_000) for each in queue.wipes]
        yield from too_fast(queue, lives, rates + purges)


def over_a_groups_cap(queue):
    for group, lives in lives_by_group(queue).items() if queue.limits_groups else ():
        yield from too_many(queue, lives, periods(queue, group, "GroupMaxInFlight"))


def delivered_from_a_paused_group(queue):
    for group, lives in lives_by_group(queue).items() if queue.of("limit_group") else ():
        pauses = periods(queue, group, "Paused")
        for receive in {lease.receive for life in lives for lease in life.leases}:
            if "" not in values_between(pauses, receive.start, receive.end):
                yield group, receive


def group_may_be_held_back(queue, life, receive):
    """Whether a limit of the message's own group may have had nothing left to give."""
    if not (queue.limits_groups and (group := life.message.group_id)):
        return False
    paused, rates, caps = (
        values_between(periods(queue, group, name), receive.start, receive.end) - {""}
        for name in ("Paused", "GroupRateLimit", "GroupMaxInFlight")
    )
    if paused or _awaits_the_job(queue, receive):
        return True
    lives = lives_by_group(queue)[group]
    others = [each for each in queue.receives if each.start <= receive.end and each is not receive]
    takers = {lease.receive for each in lives for lease in each.leases}
    takers |= {each for each in others if each.faults or not each.succeeded}
    takers |= {each for each in others if each.end >= receive.start}
    for per_ms, burst in map(rate_and_burst, rates):
        # A bucket is full again this long after its last use.
        since = receive.start - burst / per_ms - queue.timing.skew - 1
        recent = [each for each in takers if since <= each.end and each.start <= receive.end]
        asked = sum(each.asked["limit"] * (1 + each.faults) for each in [*recent, receive])
        if asked > burst and (recent or receive.faults):
            return True
    return bool(caps) and places_maybe_taken(queue, lives, receive, others) >= min(map(int, caps))


def _awaits_the_job(queue, receive):
    """The groups that wait under old limits are rescheduled in the background."""
    changes = [each for each in queue.of("configure") if each.start <= receive.end]
    is_changed = any(name.startswith("Group") for each in changes for name in each.asked)
    return is_changed and receive.start < queue.history.calm_from


CHECKS = [over_a_groups_rate, over_a_groups_cap, delivered_from_a_paused_group]
