"""One queue's part of a history, and what can be known from it of each message at each time."""

import json
from collections import defaultdict
from dataclasses import replace
from math import inf

from tests.simulation.history import Operation
from tests.simulation.lives import Lease, Life, Released, Timed, Timing

# Within this time every instance has read a queue's settings afresh.
SETTINGS_LAG_MS = 1_000
MANY_FAULTS = 4
PATIENCE_MS = 5_000
ROUND_TRIPS_MS = 15


class QueueHistory:
    def __init__(self, history, name):
        self.name = name
        self.history = history
        self.attributes = self.of("create")[0].asked
        backoff = json.loads(self.attributes.get("RetryBackoff", "{}"))
        self.timing = Timing(
            history.skew_ms,
            backoff.get("initialSeconds", 0) * 1000,
            backoff.get("maximumSeconds", 0) * 1100,
            tuple(history.clock_errors),
        )
        self.is_fifo = "FifoQueue" in self.attributes
        self.limits_groups = any(name.startswith("Group") for name in self.attributes)
        self.max_receives = json.loads(self.attributes.get("RedrivePolicy", "{}")).get(
            "maxReceiveCount"
        )
        self.receives = self.of("receive")
        self.wipes = [each for each in self.of("purge", "delete_queue") if not each.was_refused]
        self.wipes += self._idle_spells()
        # Those of every queue, as a message may have been moved here.
        self.sends = defaultdict(list)
        for send in history.operations:
            for message in send.asked.get("messages", ()):
                self.sends[message.body].append((send, message))
        self.lives = {}
        self.strays = []
        self._retentions = [
            (int(s) * 1000, *times) for s, *times in self.periods("MessageRetentionPeriod")
        ]
        self._moves_from = min((each.start for each in self.of("start_move")), default=inf)
        # These may have leased messages that they did not deliver.
        self._doubtful = [each for each in self.receives if self._is_doubtful(each)]
        self._add_acknowledged()
        self._add_settlements(self._add_leases())
        self._add_replacements()
        self._add_cancel_tasks()
        self._groups = defaultdict(list)
        for life in self.lives.values() if self.is_fifo else ():
            self._groups[life.message.group_id].append(life)

    def of(self, *kinds):
        return self.history.of(self.name, *kinds)

    def periods(self, attribute):
        """Each value that it was given, with the time from and until which it may have applied."""
        settings = self.of("create", "configure")
        settings = [each for each in settings if attribute in each.asked and not each.was_refused]
        replacements = [each for each in settings if each.succeeded and each.kind == "configure"]
        return [
            (
                setting.asked[attribute],
                setting.start,
                min(
                    (later.end for later in replacements if later.start > setting.end), default=inf
                ),
            )
            for setting in settings
        ]

    def delay_s(self, life):
        return int(self.attributes.get("DelaySeconds", 0)) if self.is_fifo else life.message.delay_s

    def may_expire(self, life, by):
        aging_from = life.send.start + self._scheduled_ms(life) - self.timing.skew - 1
        for error in self.history.clock_errors:
            if life.send.start < error.corrected and error.start <= by:
                aging_from -= abs(error.error_ms)
        return any(
            possibly_from <= by and aging_from + ms <= min(by, possibly_until)
            for ms, possibly_from, possibly_until in self._retentions
        )

    def has_expired(self, life, by):
        """Whether at some time it was older than every retention that could then apply."""
        slack = 2 * self.timing.skew + SETTINGS_LAG_MS + 1
        aging_from = life.send.end + self._scheduled_ms(life) + slack
        for error in self.history.clock_errors:
            if life.send.start < error.corrected:
                aging_from += abs(error.error_ms) + error.repaired - error.start
        times = [by, *(start - 1 for _, start, _ in self._retentions if start < by)]
        return any(
            all(
                aging_from + ms <= time
                for ms, start, end in self._retentions
                if start <= time <= end
            )
            for time in times
            if time > aging_from
        )

    def may_be_destroyed(self, life, by):
        return (
            any(removal.start <= by for removal, _ in life.removals)
            or any(wipe.start <= by and _may_have_wiped(wipe, life) for wipe in self.wipes)
            or self.may_expire(life, by)
        )

    def may_be_gone(self, life, by):
        return (
            self.may_be_destroyed(life, by)
            or self._moves_from <= by
            or self._may_be_spent(life, by)
        )

    def was_there(self, life, start, end):
        """Whether it certainly was, throughout that time."""
        return life.acknowledged and life.send.end <= start and not self.may_be_gone(life, end)

    def was_available(self, life, start, end):
        """Whether it or, in a group, a message before it certainly was, throughout that time."""
        if not (
            self.was_there(life, start, end)
            and self.timing.latest(life.send, self.delay_s(life), by=end) <= start
            and self._is_unleased(life, start, end)
        ):
            return False
        # A wrong clock may have dated the group's pointer, which a later message shares.
        if self.is_fifo and self.history.clock_was_wrong(start, end):
            return False
        earlier = [each for each in self.before(life) if each.removed_by > start]
        if not all(self._is_unleased(each, start, end) for each in earlier):
            return False
        # A receiver that gives up can leave a limited group's message hidden without a lease.
        hides_unseen = self.is_fifo or (self.limits_groups and life.message.group_id)
        return (not hides_unseen and self._has_no_gap(life, end)) or all(
            self.timing.latest(each, each.asked["visibility_s"], self.timing.most_backoff, by=end)
            <= start
            for each in self._doubtful
            if each.start <= end
        )

    def may_have_leased_unseen(self, start, end):
        return any(each.start <= end and start <= each.end for each in self._doubtful)

    def end_of_task(self, start):
        """When a task was first seen to have ended, and its status then."""
        seen = [
            (listing.end, task.status)
            for listing in (self.of("list_moves") if start.succeeded else ())
            for task in listing.answer or ()
            if task.id == start.answer.id and not task.is_under_way
        ]
        return min(seen, default=(inf, None))

    def before(self, life):
        """The messages that are known to be ahead of it in its group."""
        return [
            each for each in self._groups[life.message.group_id] if each.sequence < life.sequence
        ]

    def may_be_parted(self, one, other):
        """Whether a purge may have come between two sends, so that they are of different groups."""
        start, end = min(one.send.start, other.send.start), max(one.send.end, other.send.end)
        return any(each.start <= end and start <= each.end + SETTINGS_LAG_MS for each in self.wipes)

    def _add_acknowledged(self):
        for send in self.of("send"):
            for message, sent in zip(send.asked["messages"], send.answer or (), strict=False):
                # Of several sends with one deduplication id, any may be the one that stored it.
                first = min(each.start for each, _ in self.sends[message.body])
                sequence = sent.sequence_number and int(sent.sequence_number)
                fresh = Life(sent.message_id, message, replace(send, start=first), True, sequence)
                life = self.lives.setdefault(fresh.id, fresh)
                life.send.end = min(life.send.end, send.end)

    def _add_leases(self):
        by_handle = {}
        for receive in self.receives:
            self._add_repeat(receive, by_handle)
            for delivery in receive.answer or ():
                if delivery.receipt_handle in by_handle and "attempt_id" in receive.asked:
                    continue
                if delivery.body not in self.sends:
                    self.strays.append(receive)
                    continue
                send, message = self.sends[delivery.body][0]
                sequence = int(delivery.system_attributes.get("SequenceNumber", 0))
                copy = Life(
                    delivery.message_id, message, replace(send, end=receive.end), False, sequence
                )
                life = self.lives.setdefault(copy.id, copy)
                life.leases.append(Lease(receive, delivery, self.timing))
                by_handle[delivery.receipt_handle] = life, life.leases[-1]
        for life in self.lives.values():
            life.leases.sort(key=lambda lease: (lease.count, lease.receive.end))
        return by_handle

    def _add_repeat(self, receive, by_handle):
        """A repeated receive restarts the timeouts of the first."""
        again = {delivery.receipt_handle for delivery in receive.answer or ()}
        for handle, (_, lease) in by_handle.items() if "attempt_id" in receive.asked else ():
            if lease.receive.asked == receive.asked:
                lease.changes.append(Timed(receive, receive.asked["visibility_s"], handle in again))

    def _idle_spells(self):
        """Wherever it was unused for long enough, the queue may have deleted itself."""
        idle_ms = int(self.attributes.get("IdleExpirySeconds", 0)) * 1000
        uses = [each for each in self.of("send", "receive") if each.succeeded] if idle_ms else []
        uses = [self.of("create")[0], *uses]
        for last, following in zip(uses, [*uses[1:], None], strict=True) if idle_ms else ():
            start, end = (
                last.start + idle_ms - self.timing.skew - 1,
                following.end if following else inf,
            )
            if start < end:
                yield Operation("idle", self.name, {}, start, end)

    def _add_settlements(self, by_handle):
        for delete in self.of("delete"):
            for index, handle in enumerate(delete.asked["handles"]):
                done = delete.succeeded and delete.answer[index] is None
                if done or not (delete.succeeded or delete.was_refused):
                    by_handle[handle][0].removals.append((delete, done))
        for cancel in self.of("cancel"):
            if cancel.asked["id"] in self.lives and not cancel.was_refused:
                self.lives[cancel.asked["id"]].removals.append((cancel, cancel.succeeded))
        self._add_releases(by_handle)
        for change in self.of("change"):
            for index, (handle, seconds) in enumerate(change.asked["changes"]):
                held = change.succeeded and change.answer[index] is None
                life, lease = by_handle[handle]
                # An expired message's lease is changed before the change is refused.
                if (
                    held
                    or change.faults
                    or not change.succeeded
                    or self.may_expire(life, change.end)
                ):
                    lease.changes.append(Timed(change, seconds, held))

    def _add_releases(self, by_handle):
        for release in self.of("release"):
            for index, (handle, *asked) in enumerate(release.asked["releases"]):
                held = release.succeeded and release.answer[index] is None
                lease = by_handle[handle][1]
                lease.releases.append(Released(release, *asked[:3], held))
                if held or release.faults or not release.succeeded:
                    lease.changes.append(Timed(release, 0, held and asked[0] != "REJECT"))

    def _add_replacements(self):
        """A send with no answer may have replaced any message that has one of its ids."""
        for send in self.of("send") if "DeduplicationMode" in self.attributes else ():
            replaced = {sent.replaced_id for sent in send.answer or ()}
            identities = {each.deduplication_id for each in send.asked["messages"]} - {None}
            for life in self.lives.values():
                may_have = not send.succeeded and life.message.deduplication_id in identities
                if life.id in replaced or (may_have and life.send.start <= send.end):
                    life.removals.append((send, send.succeeded))

    def _add_cancel_tasks(self):
        """A task may take the matches that were sent before it, unless they stay in flight."""
        for start in (each for each in self.of("start_cancel") if not each.was_refused):
            end, _ = self.end_of_task(start)
            for life in self.lives.values():
                is_older = life.send.start <= start.end + self.timing.skew + 1
                is_held = any(
                    each.receive.end < start.start and end < each.lasts_until()
                    for each in life.leases
                )
                if is_older and not is_held and "number" in life.message.attributes:
                    life.removals.append((start, False))

    def _is_doubtful(self, receive):
        # A message may be dead-lettered or deleted, body and all, from under a slow receiver.
        lease_ms = receive.asked["visibility_s"] * 1000 - self.timing.skew
        outlasted = receive.end - receive.start > max(lease_ms, ROUND_TRIPS_MS)
        return _may_have_given_up(receive) or (
            (self.max_receives or receive.missing_bodies) and outlasted
        )

    def _scheduled_ms(self, life):
        return life.message.delay_s * 1000 * ("MaximumDelaySeconds" in self.attributes)

    def _is_unleased(self, life, start, end):
        return all(lease.is_over(start, end) for lease in life.leases if lease.receive.start <= end)

    def _has_no_gap(self, life, end):
        """Where the receive counts have no gap, there was no lease that nobody was told of."""
        earlier = [lease for lease in life.leases if lease.receive.start <= end]
        if any(lease.may_end_in("DEFER") for lease in earlier):
            return False
        following = life.leases[len(earlier) : len(earlier) + 1]
        return following and following[0].count == len(earlier) + 1 and following[0] not in earlier

    def _may_be_spent(self, life, by):
        if not self.max_receives or by < self.history.moves_denied_until:
            return False
        if any(lease.may_end_in("REJECT", by) for lease in life.leases):
            return True
        receives = [lease.receive for lease in life.leases] + self._doubtful
        possible = [each for each in receives if each.start <= by and each.end >= life.send.start]
        return len(possible) >= self.max_receives


def _may_have_given_up(operation):
    """On a part of its work, which it does only after many faults or much time."""
    slow = operation.end - operation.start > PATIENCE_MS
    troubled = operation.doubts or operation.faults >= (1 if slow else MANY_FAULTS)
    return troubled or not operation.succeeded


def _may_have_wiped(wipe, life):
    # By then every instance knows of it, which a success has waited for.
    known = wipe.end + (0 if wipe.succeeded else SETTINGS_LAG_MS)
    return life.send.start <= known and all(each.receive.start <= known for each in life.leases)
