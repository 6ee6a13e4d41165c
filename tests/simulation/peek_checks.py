"""What peeks, exports and counts must show."""

from collections import Counter
from math import inf

# The promise is 5% or 100 messages. The scenarios cut the engine's exact range to a hundredth.
COUNT_SHARE, COUNT_MESSAGES = 0.05, 1
RECENT_MOVE_MS = 32_000
STATES = ["AVAILABLE", "IN_FLIGHT", "DELAYED"]


def _whole_peeks(queue):
    """Each peek or export that reached the end of the queue, with how often it showed each id."""
    for peek in queue.of("peek", "export"):
        if peek.succeeded and (peek.kind == "export" or not peek.answer.next_token):
            messages = peek.answer if peek.kind == "export" else peek.answer.messages
            yield peek, Counter(each.message_id for each in messages)


def missed_by_a_peek(queue):
    for peek, shown in _whole_peeks(queue):
        if queue.history.clock_was_wrong(peek.start, peek.end):
            continue
        for life in queue.lives.values():
            if not shown[life.id] and queue.was_there(life, peek.start, peek.end):
                yield life.id, life.send, peek


def repeated_by_a_peek(queue):
    """Only a standard queue's may repeat a message, if its row may have moved during the peek.

    A move shortly before the peek counts too, and so does one that a wrong clock has dated.
    """
    for peek, shown in _whole_peeks(queue):
        repeated = [message_id for message_id, times in shown.items() if times > 1]
        if repeated and (queue.is_fifo or not _rows_may_have_moved(queue.history, peek)):
            yield repeated, peek


def _rows_may_have_moved(history, peek):
    since = peek.start - RECENT_MOVE_MS
    return history.clock_was_wrong(-inf, peek.end) or any(
        each.write_units and since < each.end and each.start < peek.end
        for each in history.operations
    )


def peeked_after_a_delete(queue):
    for peek, shown in _whole_peeks(queue):
        for life in filter(None, map(queue.lives.get, shown)):
            if life.removed_by < peek.start:
                yield life.id, *(removal for removal, _ in life.removals), peek


def failed_peek(queue):
    """A message that is deleted from under a peek is left out, and is no error."""
    for peek in queue.of("peek", "export"):
        if peek.error and not (peek.was_refused or peek.faults):
            yield (peek,)


def left_exhausted(queue):
    """After a receive has read past an exhausted message, the next clean-up dead-letters it."""
    operations = queue.history.operations
    for receive, job, export in zip(operations, operations[1:], operations[2:], strict=False):
        steps = receive, job, export
        if not (
            queue.max_receives
            and [each.kind for each in steps] == ["receive", "cleanup", "export"]
            and receive.queue == export.queue == queue.name
            and all(each.succeeded and not (each.faults or each.denials) for each in steps)
            and len(receive.answer) < receive.asked["limit"]
            and all(map(queue.history.ran_alone, steps))
        ):
            continue
        for peeked in export.answer:
            was_due = peeked.due_ms + queue.timing.skew < receive.start
            if was_due and peeked.receives >= queue.max_receives:
                yield peeked.message_id, *steps


def counts_far_out(queue):
    for before, count, after in queue.history.audits:
        if count.queue != queue.name:
            continue
        exports = [Counter(each.state for each in export.answer) for export in (before, after)]
        tolerance = max(COUNT_MESSAGES, COUNT_SHARE * len(before.answer))
        for state, reported in zip(STATES, count.answer.values(), strict=True):
            fewest, most = sorted(export[state] for export in exports)
            if not fewest - tolerance <= int(reported) <= most + tolerance:
                yield state, count, *exports


CHECKS = [
    missed_by_a_peek,
    repeated_by_a_peek,
    peeked_after_a_delete,
    failed_peek,
    left_exhausted,
    counts_far_out,
]
