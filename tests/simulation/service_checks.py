"""The promises that follow a message from queue to queue, and those of the service as a whole."""

from collections import defaultdict
from itertools import combinations

from tests.simulation.queue_history import SETTINGS_LAG_MS


def _copies(queues):
    by_body = defaultdict(list)
    for queue in queues:
        for life in queue.lives.values():
            by_body[life.message.body].append((queue, life))
    return by_body.values()


def _drains(history, copies):
    leases = [lease for _, life in copies for lease in life.leases]
    return [lease.receive for lease in leases if lease.receive.start >= history.calm_from]


def _most_copies(queue, life):
    """A put whose answer is lost is made again, unless a transaction's token spares that."""
    sends = [send for send, _ in queue.sends[life.message.body]]
    exact = life.message.deduplication_id or queue.history.ledger
    return len(sends) + (0 if exact else sum(send.doubts for send in sends))


def lost(history, queues):
    """Stranded, too: whatever nobody may have destroyed must come out in the drain."""
    cancelled = {each.asked["id"] for each in history.operations if each.kind == "cancel"}
    for copies in _copies(queues):
        end = history.drained_at
        kept = not any(
            life.id in cancelled or queue.may_be_destroyed(life, end) for queue, life in copies
        )
        # A queue in which it was never seen may have had it when that was wiped.
        moved = any(queue.max_receives for queue in queues)
        wipes = [wipe for queue in queues for wipe in queue.wipes if moved]
        kept = kept and all(wipe.end + SETTINGS_LAG_MS < copies[0][1].send.start for wipe in wipes)
        if kept and any(life.acknowledged for _, life in copies) and not _drains(history, copies):
            yield tuple(life.send for _, life in copies)


def doubled(history, queues):
    moved = any(each.kind == "start_move" for each in history.operations)
    for copies in _copies(queues):
        queue, life = copies[0]
        ids = {each.id for _, each in copies if each.leases and not moved}
        drained = {(each.queue, each.start) for each in _drains(history, copies)}
        if max(len(ids), len(drained)) > _most_copies(queue, life):
            yield life.send, ids, drained


def in_two_places(history, queues):
    """A move leaves nothing behind, and takes nothing from under its holder."""
    for copies in _copies(queues):
        for (_, one), (_, other) in (
            combinations(copies, 2) if _most_copies(*copies[0]) == 1 else ()
        ):
            for first in one.leases:
                for second in other.leases:
                    both_held = max(first.receive.end, second.receive.end)
                    if both_held < min(first.lasts_until(), second.lasts_until()):
                        yield one.id, first.receive, other.id, second.receive


def out_of_balance(history, queues):
    """Each message that was entered in the ledger as sent is entered once as done."""
    for body, entry in history.ledger.items():
        if entry != {"sent": 1, "done": 1}:
            yield body, entry
    for queue in queues if history.ledger else ():
        for life in queue.lives.values():
            if life.message.body.rstrip("é") not in history.ledger:
                yield (life.send,)


def silent_failure(history, queues):
    """A store call that is denied either fails its caller or is reported."""
    for operation in history.operations:
        if operation.denials and operation.succeeded and not operation.reports:
            yield (operation,)


def false_alarm(history, queues):
    for operation in history.operations:
        if operation.reports and not (operation.faults or operation.denials):
            yield (operation,)


CHECKS = [lost, doubled, in_two_places, out_of_balance, silent_failure, false_alarm]
