"""The promises that hold within one queue."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations, pairwise

from tests.simulation.group_checks import group_may_be_held_back
from tests.simulation.limit_checks import may_be_held_back


def _leases(queue):
    return ((life, lease) for life in queue.lives.values() for lease in life.leases)


def invented(queue):
    for receive in queue.strays:
        yield (receive,)
    for life, lease in _leases(queue):
        content = lease.delivery.body, dict(lease.delivery.attributes)
        altered = content != (life.message.body, life.message.attributes)
        if altered or lease.receive.end < life.send.start:
            yield life.send, lease.receive


def parted_from_its_payload(queue):
    """The seal that opens a large payload goes wherever its message does, but to no receiver."""
    for peek in queue.of("peek"):
        for peeked in peek.answer.messages if peek.succeeded else ():
            if peeked.payload_seal != queue.sends[peeked.body][0][1].payload_seal:
                yield peeked.message_id, peek
    for life, lease in _leases(queue):
        if life.message.payload_seal in lease.delivery.system_attributes.values():
            yield life.id, lease.receive


def early(queue):
    for life, lease in _leases(queue):
        if lease.receive.end < queue.timing.earliest(life.send, queue.delay_s(life)):
            yield life.send, lease.receive


def leased_twice(queue):
    for life in queue.lives.values():
        for first, second in pairwise(life.leases):
            overlap = second.receive.end < first.lasts_until(with_backoff=True)
            if overlap or (first.count == second.count and not first.may_end_in("DEFER")):
                yield life.id, first.receive, *(each[0] for each in first.changes), second.receive


def changed_by_a_stale_handle(queue):
    for life in queue.lives.values():
        for index, lease in enumerate(life.leases):
            ends = [life.removed_by, *(later.receive.end for later in life.leases[index + 1 :])]
            for change, _, held in lease.changes:
                if held and min(ends) < change.start:
                    yield life.id, lease.receive, change


def deleted_by_a_stale_handle(queue):
    """In a transaction, or with `latest_lease_only`, only the latest lease deletes a message."""
    for life in queue.lives.values():
        for delete, done in life.removals:
            if not (done and delete.asked.get("latest_only")):
                continue
            earlier = [lease for lease in life.leases if lease.receive.end <= delete.start]
            is_stale = earlier[-1].delivery.receipt_handle not in delete.asked["handles"]
            # A message that has gone anyway counts as deleted.
            others = replace(life, removals=[each for each in life.removals if each[0] != delete])
            if is_stale and not queue.may_be_gone(others, delete.end):
                yield life.id, earlier[-1].receive, delete


def back_after_a_delete(queue):
    for life, lease in _leases(queue):
        removals = [removal for removal, done in life.removals if done]
        removals += [each for each in queue.wipes if each.succeeded and each.start > life.send.end]
        for removal in removals:
            if removal.end < lease.receive.start:
                yield life.id, life.send, removal, lease.receive


def outlived_its_retention(queue):
    for life, lease in _leases(queue):
        if queue.has_expired(life, lease.receive.start):
            yield life.id, life.send, lease.receive


def false_empty(queue):
    pauses = [(start, end) for value, start, end in queue.periods("Paused") if value == "true"]
    for receive in queue.receives:
        paused = any(start <= receive.end and receive.start <= end for start, end in pauses)
        is_empty = receive.succeeded and not receive.answer
        if is_empty and not paused and not may_be_held_back(queue, receive):
            for life in queue.lives.values():
                was_available = queue.was_available(life, _last_look(receive), receive.end)
                if was_available and not group_may_be_held_back(queue, life, receive):
                    yield life.id, life.send, *(lease.receive for lease in life.leases), receive


def stalled(queue):
    """With no fault and nobody to race, a receive gets past whatever cannot be delivered."""
    for receive in queue.receives:
        failed = receive.error and not receive.was_refused and not receive.faults
        if failed and queue.history.ran_alone(receive):
            yield (receive,)


def _last_look(receive):
    return receive.start + max(0, receive.asked["wait_s"] * 1000 - 1)


def delivered_while_paused(queue):
    periods = queue.periods("Paused")
    for receive in queue.receives:
        values = {
            value for value, start, end in periods if start <= receive.end and receive.start <= end
        }
        if receive.answer and values == {"true"}:
            yield (receive,)


def out_of_priority(queue):
    strict = {"PriorityLevels", "PriorityStarvationSeconds"} & queue.attributes.keys() == {
        "PriorityLevels"
    }
    for receive in queue.receives:
        if receive.answer and strict:
            lowest = min(queue.lives[each.message_id].priority for each in receive.answer)
            for life in queue.lives.values():
                if life.priority > lowest and queue.was_available(life, receive.start, receive.end):
                    yield life.id, life.send, receive


def out_of_order(queue):
    for life in queue.lives.values():
        for earlier in queue.before(life):
            if queue.may_be_parted(earlier, life):
                continue
            if life.send.end < earlier.send.start and life.acknowledged:
                yield "numbered", life.send, earlier.send
            for lease in life.leases:
                answer = [delivery.message_id for delivery in lease.receive.answer]
                ahead = answer[: answer.index(life.id)]
                if earlier.id not in ahead and not queue.may_be_gone(earlier, lease.receive.end):
                    yield "delivered", life.id, earlier.id, earlier.send, lease.receive


def wrongly_deduplicated(queue):
    """Sends of one id get one message within the window, and another after it."""
    window = int(queue.attributes.get("DeduplicationWindowSeconds", 0)) * 1000
    cancels = [each for each in queue.of("cancel") if not each.was_refused]
    for sends in queue.sends.values() if window and not queue.wipes else ():
        answers = [
            (send, send.answer[send.asked["messages"].index(message)].message_id)
            for send, message in sends
            if send.succeeded and send.queue == queue.name
        ]
        unknown = [send for send, _ in sends if send.doubts or not send.succeeded]
        for (first, first_id), (second, second_id) in combinations(answers, 2):
            ids, end = (first_id, second_id), max(first.end, second.end)
            storing = unknown + [send for send, message_id in answers if message_id in ids]
            span = end - min(send.start for send in storing)
            too_soon = first_id != second_id and span < window - queue.timing.skew - 1
            too_late = (
                first_id == second_id and second.start > first.end + window + queue.timing.skew
            )
            # A cancellation frees the id.
            freed = any(each.asked["id"] in ids and each.start <= end for each in cancels)
            if (too_soon and not freed) or too_late:
                yield first, second


def duplicate_of_a_cancelled_message(queue):
    for send in queue.of("send"):
        for sent in send.answer or ():
            for cancel, done in queue.lives[sent.message_id].removals:
                if done and cancel.kind == "cancel" and cancel.end < send.start:
                    yield cancel, send


def wrongly_called_a_duplicate(queue):
    """Of the sends that got one message's id, the one that stored it is no duplicate."""
    answers = defaultdict(list)
    for send in queue.of("send"):
        for sent in send.answer or ():
            answers[sent.message_id].append((send, sent.is_duplicate))
    for message_id, results in answers.items():
        originals = sum(not is_duplicate for _, is_duplicate in results)
        sends = queue.sends[queue.lives[message_id].message.body]
        all_known = all(send.succeeded and not send.doubts for send, _ in sends)
        if originals > 1 or (all_known and not originals):
            yield message_id, *(send for send, _ in results)


def cancelled_in_flight(queue):
    for life, lease in _leases(queue):
        for cancel, done in life.removals:
            if done and cancel.kind == "cancel" and cancel.end < lease.lasts_until():
                yield life.id, lease.receive, *(each[0] for each in lease.changes), cancel


def wrongly_looked_up(queue):
    for look in queue.of("get", "cancel"):
        life = queue.lives.get(look.asked["id"])
        missed = type(look.error).__name__ == "MessageNotFound"
        if life and missed and queue.was_there(life, look.start, look.end):
            yield life.send, look
        if life and look.succeeded and life.removed_by < look.start:
            yield *(removal for removal, _ in life.removals), look


def vanished(queue):
    for operation in queue.of("send", "receive"):
        missing = type(operation.error).__name__ == "QueueDoesNotExist"
        if missing and not any(wipe.start <= operation.end for wipe in queue.wipes):
            yield (operation,)


def received_too_often(queue):
    target_deleted = any(each.kind == "delete_queue" for each in queue.history.operations)
    for life, lease in _leases(queue):
        unmovable = target_deleted or lease.receive.start < queue.history.moves_denied_until
        if queue.max_receives and lease.count > queue.max_receives and not unmovable:
            yield life.id, lease.receive


def tasks_out_of_step(queue):
    """One runs at a time, none moves anything once it is cancelled, and all end."""
    listings = [listing for listing in queue.of("list_moves") if listing.succeeded]
    for listing in listings:
        most = 0 if listing is queue.of("list_moves")[-1] else 1
        if sum(task.is_under_way for task in listing.answer) > most and not listing.faults:
            yield (listing,)
        for cancel in queue.of("cancel_move"):
            for task in listing.answer if cancel.succeeded and cancel.end < listing.start else ():
                cancelled = task.status.startswith("CANCEL") and task.moved == cancel.answer.moved
                if task.id == cancel.answer.id and not cancelled:
                    yield cancel, listing


def failed_without_a_fault(queue):
    """As it would for a message without its body."""
    for receive in queue.receives:
        failed = receive.error and not receive.was_refused
        if failed and receive.start >= queue.history.calm_from:
            yield (receive,)


def miscounted(queue):
    """Once all is calm, a count and a peek find what the drain then does, and after it nothing."""
    calm = [
        each
        for each in queue.of("count", "peek", "receive")
        if each.start >= queue.history.calm_from
    ]
    counts = [each for each in calm if each.kind == "count"]
    expiring = any(queue.may_expire(life, calm[-1].end) for life in queue.lives.values())
    if all(each.succeeded for each in calm) and not (expiring or queue.max_receives):
        before, after = ([int(number) for number in each.answer.values()] for each in counts)
        drained = sorted(
            d.message_id for each in calm if each.kind == "receive" for d in each.answer
        )
        (peek,) = (each.answer for each in calm if each.kind == "peek")
        unseen = (
            not peek.next_token and sorted(each.message_id for each in peek.messages) != drained
        )
        if before != [len(drained), 0, 0] or after[0] or after[2] or unseen:
            yield *counts, len(drained), len(peek.messages)


CHECKS = [
    invented,
    parted_from_its_payload,
    early,
    leased_twice,
    changed_by_a_stale_handle,
    deleted_by_a_stale_handle,
    back_after_a_delete,
    outlived_its_retention,
    false_empty,
    stalled,
    delivered_while_paused,
    out_of_priority,
    out_of_order,
    wrongly_deduplicated,
    duplicate_of_a_cancelled_message,
    wrongly_called_a_duplicate,
    cancelled_in_flight,
    wrongly_looked_up,
    vanished,
    received_too_often,
    tasks_out_of_step,
    failed_without_a_fault,
    miscounted,
]
