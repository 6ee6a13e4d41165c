"""Promise 9: no limit is exceeded, and a limit is the only new reason for an empty receive.

`too_fast` and `too_many` take some of a queue's messages and an attribute, so they apply to a whole
queue and to one group alike.
"""

import json
from collections import Counter
from math import inf

# A place under a cap is kept for this long after its lease, to allow for the clocks.
PLACE_MARGIN_MS = 1_000


def rate_and_burst(text):
    """Deliveries for each millisecond, and at once."""
    found = json.loads(text)
    per_ms = found["limit"] / found["periodSeconds"] / 1000
    return per_ms, found.get("burst", 1 + found["limit"] // (10 * found["periodSeconds"]))


def values_between(periods, start, end):
    """The values that an attribute may have had in that time. The empty one means no limit."""
    values = {value for value, since, until in periods if since <= end and start <= until}
    is_unset_at_first = not periods or start < periods[0][1]
    return values | {""} if is_unset_at_first else values


def too_fast(queue, lives, periods):
    """A delivery happens at some moment of its receive, by the clock of any of the machines."""
    counts = Counter(lease.receive for life in lives for lease in life.leases)
    by_end = sorted(counts, key=lambda receive: receive.end)
    for first in counts if periods else ():
        delivered = 0
        for last in (each for each in by_end if each.start >= first.start):
            values = values_between(periods, first.start, last.end)
            if "" in values or queue.history.clock_was_wrong(first.start, last.end):
                break
            delivered += counts[last]
            per_ms, burst = map(max, zip(*map(rate_and_burst, values), strict=True))
            allowed = burst + per_ms * (last.end - first.start + queue.timing.skew + 1)
            if delivered > allowed:
                yield f"{delivered} deliveries, where {allowed:.2f} were allowed", first, last
                return


def too_many(queue, lives, periods):
    """At the moment when each receive returns, count the messages that are certainly in flight."""
    spans = [span for life in lives for span in _spans_in_flight(queue, life)] if periods else []
    for time in sorted({start for start, *_ in spans}):
        leases = {lease for start, end, lease in spans if start <= time < end}
        # A cap that was lowered since the latest of them began does not end any.
        since = max((lease.receive.start for lease in leases), default=time)
        values = values_between(periods, since, time)
        is_known = "" not in values and not queue.history.clock_was_wrong(-inf, time)
        if is_known and len(leases) > max(map(int, values)):
            yield (
                f"{len(leases)} in flight at {time % 1e11:.1f}",
                *(each.receive for each in leases),
            )
            return


def _spans_in_flight(queue, life):
    """A holder may count on the whole of its lease, however the other machines' clocks differ."""
    ends = [removal.start for removal, _ in life.removals]
    ends += [wipe.start for wipe in queue.wipes if life.send.start <= wipe.end + 1_000]
    for index, lease in enumerate(life.leases):
        later = [each.receive.start for each in life.leases[index + 1 :]]
        settings = [(lease.receive, lease.receive.asked["visibility_s"], True), *lease.changes]
        for operation, _, held in settings:
            rivals = [each for each in settings if each[0].end >= operation.start]
            if held and not _races_a_new_cap(queue, lease, operation, rivals):
                end = min(rival.start + seconds * 1000 - 1 for rival, seconds, _ in rivals)
                yield operation.end, min(end, *ends, *later, inf), lease


def _races_a_new_cap(queue, lease, operation, rivals):
    """A new cap counts the leases that were there before it, if no two calls race for them."""
    changes = [each for each in queue.of("configure") if each.start <= operation.end]
    changes = [each for each in changes if any("MaxInFlight" in name for name in each.asked)]

    def overlaps(call):
        return any(
            call.start <= each.end + 1_000 * (not each.succeeded) and each.start <= call.end
            for each in changes
        )

    is_raced = any(rival is not operation and rival.start <= operation.end for rival, *_ in rivals)
    is_earlier = any(lease.receive.start <= each.end for each in changes)
    return overlaps(lease.receive) or overlaps(operation) or (is_earlier and is_raced)


def over_the_rate(queue):
    return too_fast(queue, queue.lives.values(), queue.periods("RateLimit"))


def over_the_cap(queue):
    return too_many(queue, queue.lives.values(), queue.periods("MaxInFlight"))


def may_be_held_back(queue, receive):
    """Whether a limit may have had nothing left to give, at some time during the receive."""
    rates, caps = (
        values_between(queue.periods(name), receive.start, receive.end) - {""}
        for name in ("RateLimit", "MaxInFlight")
    )
    others = [each for each in queue.receives if each.start <= receive.end and each is not receive]
    for per_ms, burst in map(rate_and_burst, rates):
        since = receive.start - burst / per_ms - queue.timing.skew - 1
        if receive.faults or any(since <= each.end for each in others):
            return True
    if caps and any(each.start <= receive.end for each in queue.of("configure")):
        return True
    return bool(caps) and places_maybe_taken(queue, queue.lives.values(), receive, others) >= min(
        map(int, caps)
    )


def places_maybe_taken(queue, lives, receive, others):
    def may_last(operation, seconds):
        end = operation.end + seconds * 1000 + PLACE_MARGIN_MS + queue.timing.skew + 1
        return operation.start <= receive.end and receive.start <= end

    # Until a receive has ended without a fault, it may hold places that it did not use.
    unsettled = [
        each
        for each in [*others, receive]
        if each.faults or not each.succeeded or (each.end >= receive.start and each is not receive)
    ]
    taken = sum(
        each.asked["limit"] * (1 + each.faults)
        for each in unsettled
        if may_last(each, each.asked["visibility_s"])
    )
    for life in lives:
        for lease in life.leases:
            is_freed = any(
                done
                and not removal.faults
                and removal.end <= receive.start
                and lease.delivery.receipt_handle in removal.asked.get("handles", ())
                for removal, done in life.removals
            )
            settings = [(lease.receive, lease.receive.asked["visibility_s"]), *lease.changes]
            taken += not is_freed and any(may_last(*each[:2]) for each in settings)
    # An extension takes its place before it knows whether it will succeed.
    changes = [each for each in queue.of("change") if each.start <= receive.end]
    return taken + sum(len(each.asked["changes"]) for each in changes if each.end >= receive.start)


CHECKS = [over_the_rate, over_the_cap]
