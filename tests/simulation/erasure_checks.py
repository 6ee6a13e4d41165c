"""A body or a payload outlives its messages, and is gone a day after them.

A body that is erased too early fails a receive, which the other checks find.
"""

from math import inf

from tests.simulation.queue_history import SETTINGS_LAG_MS


def payload_erased_early(queue):
    for life in queue.lives.values():
        erased = queue.history.payloads_erased.get(life.message.body, inf)
        later = [lease.receive for lease in life.leases if lease.receive.start > erased]
        # A receiver whose cache is stale can deliver a message that was just purged.
        is_exempt = any(wipe.start <= erased <= wipe.end + SETTINGS_LAG_MS for wipe in queue.wipes)
        if erased < inf and ((later and not is_exempt) or queue.was_there(life, erased, erased)):
            yield life.id, f"erased at {erased % 1e11:.1f}", life.send, *later


def purged_but_stored(queue):
    """Where messages move between queues, a purged message's body may be another copy's."""
    if any(each.kind == "advance_move" for each in queue.history.operations) or queue.max_receives:
        return
    wiped = max((each.start for each in queue.wipes if each.succeeded), default=-inf)
    for life in queue.lives.values():
        is_stored = life.message.body.rstrip("é") in queue.history.labels_left
        if is_stored and all(send.end < wiped for send, _ in queue.sends[life.message.body]):
            yield life.id, life.send


def not_erased(history, queues):
    """In DynamoDB the items of a deleted message are left to TTL, and so is an unsent payload."""
    for name in history.blobs_left + sorted(history.labels_left if history.is_local else ()):
        yield (name,)
    for queue in queues:
        for life in queue.lives.values():
            if history.payloads_erased.get(life.message.body) == inf:
                yield life.id, life.send


QUEUE_CHECKS = [payload_erased_early, purged_but_stored]
SERVICE_CHECKS = [not_erased]
