"""What a release must do, and what a message's failures must then show."""

from collections import defaultdict
from itertools import pairwise

SHOWN_FAILURES = 10


def _releases(queue):
    for life in queue.lives.values():
        for index, lease in enumerate(life.leases):
            for each in lease.releases:
                yield life, lease, each, life.leases[index + 1 :]


def _shown(queue):
    for look in queue.of("get", "peek"):
        if look.succeeded:
            messages = [look.answer] if look.kind == "get" else look.answer.messages
            yield from ((look, each) for each in messages)


def back_before_its_delay(queue):
    """A repeat can succeed long after the release that it repeats, so the first one counts."""
    for life, lease, release, later in _releases(queue):
        if release.held and release.outcome != "REJECT" and later:
            backoff_s = queue.timing.least_backoff / 1000 * (release.outcome == "RETRY")
            first = lease.releases[0].operation
            if later[0].receive.end < queue.timing.earliest(first, release.delay_s + backoff_s):
                yield life.id, release.operation, later[0].receive


def wrongly_counted(queue):
    """A deferral, however often it is repeated, gives back one receive, and a retry none."""
    for life in queue.lives.values():
        for first, second in pairwise(life.leases):
            done = {each.outcome for each in first.releases if each.held}
            is_known = not queue.may_have_leased_unseen(first.receive.start, second.receive.end)
            if (is_known and "DEFER" in done and second.count != first.count) or (
                "RETRY" in done and second.count == first.count
            ):
                yield life.id, first.receive, *(each[0] for each in first.releases), second.receive


def back_after_a_rejection(queue):
    """Nor may a stale handle reject a message from under its new holder."""
    for life, lease, release, later in _releases(queue):
        if release.held and release.outcome == "REJECT":
            rejection = release.operation
            for each in later:
                is_held = each.receive.end < rejection.start and rejection.end < each.lasts_until()
                if rejection.end < each.receive.start or (
                    is_held and not queue.may_be_destroyed(life, rejection.end)
                ):
                    yield life.id, lease.receive, each.receive, rejection


def _must_be_recorded(queue, lease, release, later):
    """A rejection also succeeds if the message has just gone to the dead-letter queue anyway."""
    if release.outcome == "REJECT" and release.held:
        unseen = queue.may_have_leased_unseen(lease.receive.start, release.operation.end)
        return lease.count < (queue.max_receives or 0) and not (later or unseen)
    return release.outcome == "RETRY" and release.held


def _reports(queues):
    """The releases that a message must show, and when and at which count each error was given."""
    required, possible = defaultdict(list), defaultdict(list)
    for queue in queues:
        for life, lease, release, later in _releases(queue):
            if _must_be_recorded(queue, lease, release, later):
                # A redrive gives a new id, so only the body identifies the message then.
                sends = queue.sends[life.message.body]
                is_unique = len(sends) == 1 and not sends[0][0].doubts
                required[life.message.body if is_unique else life.id].append(release)
            is_stale = any(each.receive.end < release.operation.start for each in later)
            if release.outcome != "DEFER" and not is_stale:
                possible[release.error].append((release.operation.start, lease.count))
    return required, possible


def wrong_failures(history, queues):
    """In any queue, a message shows each accepted failure, and none from a stale handle."""
    required, possible = _reports(queues)
    for look, message in (each for queue in queues for each in _shown(queue)):
        reported = [each for each in message.failures if each.type != "LEASE_EXPIRED"]
        errors = [each.error for each in reported]
        for failure in reported:
            if errors.count(failure.error) > 1 or not any(
                start < look.end and count == failure.receives
                for start, count in possible[failure.error]
            ):
                yield "invented", failure, look
        # The message may have left, and its failures have been erased, since the look read it.
        if history.is_local and any(
            job.start < look.end and look.start < job.end for job in history.of(None, "erasure")
        ):
            continue
        for release in required[message.body] + required[message.message_id]:
            has_room = len(message.failures) < SHOWN_FAILURES
            if has_room and release.operation.end < look.start and release.error not in errors:
                yield "lost", message.message_id, release.operation, look


QUEUE_CHECKS = [back_before_its_delay, wrongly_counted, back_after_a_rejection]
SERVICE_CHECKS = [wrong_failures]
