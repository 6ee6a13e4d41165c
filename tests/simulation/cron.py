"""Promise 11: each occurrence of a cron job enqueues exactly one message.

Overlapping ticks fire the jobs while an admin changes them, under store faults, crashes, outages
and wrong clocks. Each run spans the start or the end of summer time. At the end the queue is
drained, and its messages are compared with the schedules.
"""

import asyncio
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from rowq.engine import SCHEDULED_AT, CronJob, Missed
from rowq.jobs import Host, background_jobs
from tests.simulation import world as worlds
from tests.simulation.link import Faults
from tests.simulation.virtual_time import pass_ms, true_ms

SECOND, MINUTE = 1_000, 60_000
SKEW_MS = 900
INTERVAL_MS = 20 * SECOND
RUN_MS = 9 * MINUTE
FAULTS = Faults(
    throttle=0.02,
    conflict=0.02,
    lost_request=0.02,
    lost_answer=0.04,
    short_page=0.05,
    crash=0.004,
    stall=0.01,
)
INCIDENTS = ["none", "outage", "clock ahead", "clock behind"]
ZONE = "Europe/Berlin"
# These two jobs are put so early that they see 02:02 twice in autumn, and not at all in spring.
LOCAL_JOBS = {"nightly": "2 2 * * *", "local": "*/4 * * * *"}
LOCAL_INTERVAL_MS = 4 * MINUTE
# When the zone's clocks change, and when the nightly job must send on that day.
CLOCK_CHANGES = [
    ("2027-10-31T01:00Z", "2027-10-31T02:02+02:00"),
    ("2027-03-28T01:00Z", "2027-03-28T03:00+02:00"),
]


class Change(NamedTuple):
    """A put or a deletion. It took effect at some time between its start and its end."""

    start_ms: float
    end_ms: float
    # None if the job was paused or deleted.
    body: str | None


class Run:
    def __init__(self, seed):
        self.world = worlds.World(seed, faults=FAULTS, skew_ms=SKEW_MS)
        self.rng = self.world.rng
        self.incident = INCIDENTS[seed % len(INCIDENTS)]
        self.queue = "jobs.fifo" if seed // len(INCIDENTS) % 2 else "jobs"
        clock_change = CLOCK_CHANGES[seed // (2 * len(INCIDENTS)) % 2]
        self.clock_change_ms, self.nightly_ms = map(epoch_ms, clock_change)
        # Three jobs are never changed, and only put again as they are.
        self.changes = {"all": [], "once": [], "skip": [], "edited": []}
        self.error_ms = 0
        self.is_down = False
        self.engines = []
        self.messages = []

    def instance(self, faults=None):
        instance = self.world.instance(faults=faults)
        instance.engine.clock.error_ms = self.error_ms
        self.engines.append(instance.engine)
        return instance

    async def play(self):
        steady = self.world.instance(faults=Faults(), skew_ms=0).engine
        await pass_ms(self.clock_change_ms - 65 * MINUTE - true_ms())
        await steady.create_queue(
            self.queue, {"FifoQueue": "true"} if "." in self.queue else {}, {}
        )
        self.local_start_ms = true_ms()
        for name, expression in LOCAL_JOBS.items():
            job = CronJob(name, expression, name, ZONE, missed=Missed.ALL)
            await steady.cron.put(self.queue, job)
        await pass_ms(self.clock_change_ms - self.rng.uniform(0, RUN_MS / 2) - true_ms())
        for name in self.changes:
            await self.change(name, f"{name} 0")
        self.start_ms = true_ms()
        self.end_ms = self.start_ms + RUN_MS
        await asyncio.gather(self.ticks(), self.ticks(), self.admin(), self.have_incident())
        self.end_ms = true_ms()
        await steady.cron.scheduler.run(steady.clock.now_ms() + MINUTE)
        await pass_ms(10 * SECOND)
        await steady.maintenance.inspect_queues(steady.clock.now_ms() + MINUTE)
        await pass_ms(15 * MINUTE)
        while deliveries := await steady.receive(self.queue, limit=10):
            for each in deliveries:
                self.messages.append((each.body, epoch_ms(each.attributes[SCHEDULED_AT].value)))
            await steady.delete(self.queue, [each.receipt_handle for each in deliveries])
        return self

    async def ticks(self):
        instance = self.instance()
        while true_ms() < self.end_ms:
            if instance.link.crashed.done() or self.rng.random() < 0.1:
                instance = self.instance()
            if not self.is_down:
                engine, host = instance.engine, Host(None, instance.link, cron_wait_ms=MINUTE)
                [job] = [each for each in background_jobs(engine, host) if each.name == "cron"]
                await self.world.record(
                    instance, "cron", None, job.run(engine.clock.now_ms() + 30_000)
                )
            await pass_ms(self.rng.uniform(0, 20 * SECOND))

    async def admin(self):
        number = 0
        while true_ms() < self.end_ms - MINUTE:
            await pass_ms(self.rng.uniform(0, 50 * SECOND))
            if self.error_ms:
                continue
            number += 1
            name = self.rng.choice(["all", "once", "skip", "edited", "edited", "edited"])
            if name != "edited":
                await self.change(name, f"{name} 0")
            else:
                stop = self.rng.choice([None, None, "pause", "delete"])
                await self.change(name, f"edited {number}", stop)

    async def change(self, name, body, stop=None):
        """It is repeated until it succeeds, as a deployment's would be."""
        missed = Missed.ALL if name == "edited" else Missed(name)
        padding = " " * 2_000 * (name == "edited" and self.rng.random() < 0.5)
        job = CronJob(name, "every 20s", body + padding, paused=stop == "pause", missed=missed)
        start_ms = true_ms()
        while True:
            instance = self.world.instance()
            cron = instance.engine.cron
            call = cron.delete(self.queue, name) if stop == "delete" else cron.put(self.queue, job)
            if (await self.world.record(instance, "change", self.queue, call)).succeeded:
                break
        self.changes[name].append(Change(start_ms, true_ms(), None if stop else body))

    async def have_incident(self):
        await pass_ms(self.rng.uniform(MINUTE, 2 * MINUTE))
        self.incident_ms, self.is_down = true_ms(), self.incident == "outage"
        errors_ms = {"clock ahead": 90 * SECOND, "clock behind": -50 * SECOND}
        if self.incident == "clock ahead" and self.rng.random() < 0.5:
            errors_ms["clock ahead"] = 20 * MINUTE
        self.set_clocks(errors_ms.get(self.incident, 0))
        await pass_ms(5 * MINUTE if self.is_down else MINUTE)
        self.is_down = False
        self.set_clocks(0)
        self.recovered_ms = true_ms()

    def set_clocks(self, error_ms):
        self.error_ms = error_ms
        for engine in self.engines:
            engine.clock.error_ms = error_ms

    def times_of(self, name):
        return [time_ms for body, time_ms in self.messages if body.split()[0] == name]


def epoch_ms(text):
    return int(datetime.fromisoformat(text).timestamp()) * 1000


def occurrences(after_ms, until_ms, interval_ms=INTERVAL_MS):
    return range((int(after_ms) // interval_ms + 1) * interval_ms, int(until_ms), interval_ms)


def repeated_occurrence(run):
    for name in [*run.changes, *LOCAL_JOBS]:
        counts = Counter(run.times_of(name))
        # A job that is deleted and put again is a new job, which knows nothing of a wrong clock.
        if name != "edited" or "clock" not in run.incident:
            yield from (f"{name} at {time_ms}" for time_ms, count in counts.items() if count > 1)


def lost_occurrence(run):
    """`Missed=all` loses nothing. The others lose nothing outside the incident."""
    since_ms = dict.fromkeys(Missed, run.start_ms)
    if run.incident != "none":
        since_ms["once"] = since_ms["skip"] = run.recovered_ms + 2 * MINUTE
    for name, start_ms in since_ms.items():
        lost = set(occurrences(start_ms + SKEW_MS, run.end_ms)) - set(run.times_of(name))
        yield from (f"{name} at {time_ms}" for time_ms in lost)


def wrong_at_a_clock_change(run):
    """A fixed time is sent once that night, and a wildcard goes on at its usual pace."""
    if (sent := run.times_of("nightly")) != [run.nightly_ms]:
        yield f"nightly at {sent}"
    wanted = set(occurrences(run.local_start_ms, run.end_ms, LOCAL_INTERVAL_MS))
    sent = {time_ms for time_ms in run.times_of("local") if time_ms < run.end_ms}
    yield from (f"local at {time_ms}" for time_ms in wanted ^ sent)


def sent_though_missed(run):
    """The last tick before an outage may go on for a minute, and the first after it sends one."""
    if run.incident == "outage":
        missed = set(occurrences(run.incident_ms + MINUTE, run.recovered_ms - INTERVAL_MS))
        for name in ("once", "skip"):
            yield from (f"{name} at {time_ms}" for time_ms in missed & set(run.times_of(name)))


def old_terms(run):
    """No occurrence after a change has the body from before it, or any body after a stop."""
    changes = run.changes["edited"]
    for body, time_ms in run.messages:
        if body.startswith("edited") and "clock" not in run.incident:
            [index] = [place for place, each in enumerate(changes) if each.body == body.strip()]
            if changes[index + 1 :] and time_ms > changes[index + 1].end_ms + SKEW_MS:
                yield f"{body.strip()} at {time_ms}"


CHECKS = [
    repeated_occurrence,
    lost_occurrence,
    wrong_at_a_clock_change,
    sent_though_missed,
    old_terms,
]


def simulate(seed):
    async def play():
        return await Run(seed).play()

    return worlds.run(play())


def breaches(run):
    return [(check.__name__, found) for check in CHECKS for found in check(run)]
