"""The table of queues: their counts, and which of them are dead-letter queues."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import rowq
from rowq.client.stats import COUNT_ATTRIBUTES, STATS_ATTRIBUTES
from rowq.client.sync.paging import paged
from rowq.client.transport import Members
from rowq_cli.settings import redrive_policy_in
from rowq_cli.terminal import Cell, note
from rowq_cli.times import format_duration

HEADINGS = ["QUEUE", ">AVAILABLE", ">IN FLIGHT", ">DELAYED", ">OLDEST", ""]


class Summary(NamedTuple):
    name: str
    available: int
    in_flight: int
    delayed: int
    oldest_age_seconds: int
    paused: bool
    dead_letter_queue: str | None

    @classmethod
    def of(cls, entry: Members) -> "Summary":
        """From an entry of DescribeQueues."""
        available, in_flight, delayed = (entry[name] for name in COUNT_ATTRIBUTES)
        age_s, target = entry["ApproximateAgeOfOldestMessage"], entry.get("DeadLetterQueueName")
        return cls(
            entry["QueueName"], available, in_flight, delayed, age_s, entry["Paused"], target
        )


def summary_of(queue: rowq.Queue) -> Summary:
    found = queue.attributes(*STATS_ATTRIBUTES, "RedrivePolicy")
    available, in_flight, delayed, age, paused = rowq.Stats.of(found)
    age_s, policy = int(age.total_seconds()), redrive_policy_in(found)
    target = policy.target if policy else None
    return Summary(queue.name, available, in_flight, delayed, age_s, paused, target)


def listing(client: rowq.Client, prefix: str) -> list[Summary]:
    found = []
    for entry in paged(client.call, "DescribeQueues", "Queues", QueueNamePrefix=prefix):
        if "Error" in entry:
            note(f"Cannot count {entry['QueueName']}. {entry['Error']}")
        else:
            found.append(Summary.of(entry))
    return found


def sources_by_target(found: Sequence[Summary]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for summary in found:
        if summary.dead_letter_queue:
            sources.setdefault(summary.dead_letter_queue, []).append(summary.name)
    return sources


def rows(found: Sequence[Summary]) -> Iterator[list[Cell]]:
    sources = sources_by_target(found)
    for name, available, in_flight, delayed, age_s, paused, _ in found:
        notes = ["paused"] * paused
        if name in sources:
            first, *others = sources[name]
            notes.append(f"dead letters of {first}" + f" and {len(others)} more" * bool(others))
        style = "red" if available and name in sources else "yellow" if paused else ""
        counts = [(f"{n:,}", style if n else "dim") for n in (available, in_flight, delayed)]
        age = (format_duration(age_s), style) if available or in_flight else ("-", "dim")
        yield [(name, style), *counts, age, (", ".join(notes), style or "dim")]
