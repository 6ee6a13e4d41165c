"""Which of a job's occurrences have been sent, and which are to be sent now. It has no I/O."""

from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_BOUND_MS, is_future
from rowq.engine.cron.job import Missed
from rowq.engine.cron.schedule import Schedule

MAX_PERIODS = 6

# A start, which is excluded, and an end, which is included.
Period = tuple[int, int]


class Progress(NamedTuple):
    # Every occurrence up to this time has been sent or skipped.
    cursor_ms: int
    next_ms: int
    # The periods whose occurrences were sent, in order. A pause or an outage starts a new one.
    # If the clock goes back, the cursor follows it, and these keep anything from being sent twice.
    sent: tuple[Period, ...] = ()

    @classmethod
    def at(cls, schedule: Schedule, cursor_ms: int, sent: tuple[Period, ...] = ()) -> "Progress":
        next_ms = schedule.after(cursor_ms)
        for after_ms, until_ms in sent:
            if after_ms < next_ms <= until_ms:
                next_ms = schedule.after(until_ms)
        return cls(cursor_ms, next_ms, sent)

    def is_ahead_of(self, now_ms: int) -> bool:
        """Whether the clock has gone back since the job last ran."""
        return is_future(self.cursor_ms, now_ms)

    def after_sending_next(self, schedule: Schedule) -> "Progress":
        sent = _with_period(self.sent, (self.cursor_ms, self.next_ms))
        return Progress.at(schedule, self.next_ms, sent)

    def take_due(
        self, schedule: Schedule, missed: Missed, now_ms: int, *, grace_ms: int, limit: int
    ) -> tuple[list[int], "Progress"]:
        """The occurrences to send now, and the progress once they are sent.

        If the next occurrence is more than `grace_ms` late, there has been an outage.
        """
        progress = self
        if self.is_ahead_of(now_ms):
            progress = Progress.at(schedule, now_ms, self.sent)
        elif missed is not Missed.ALL and self.next_ms < now_ms - grace_ms:
            latest_ms = schedule.latest(self.next_ms, now_ms)
            is_wanted = missed is Missed.ONCE or now_ms - latest_ms < CLOCK_BOUND_MS
            progress = Progress.at(schedule, latest_ms - 1 if is_wanted else now_ms, self.sent)
        times_ms: list[int] = []
        while progress.next_ms <= now_ms and len(times_ms) < limit:
            times_ms.append(progress.next_ms)
            progress = progress.after_sending_next(schedule)
        return times_ms, progress


def _with_period(periods: tuple[Period, ...], new: Period) -> tuple[Period, ...]:
    merged: list[Period] = []
    for after_ms, until_ms in sorted([*periods, new]):
        if merged and after_ms <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(until_ms, merged[-1][1])
        else:
            merged.append((after_ms, until_ms))
    if len(merged) > MAX_PERIODS:
        # The two oldest periods are merged. Dropping one instead could send an occurrence twice.
        merged[:2] = [(merged[0][0], merged[1][1])]
    return tuple(merged)
