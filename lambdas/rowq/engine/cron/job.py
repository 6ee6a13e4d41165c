"""A cron job as its owner declares it, and the message that it sends."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.cron.schedule import DEFAULT_ZONE, parse_schedule
from rowq.engine.model.contents import GROUP_ID, Content
from rowq.engine.model.messages import Attribute, Outgoing
from rowq.engine.model.validation import MAX_ATTRIBUTES

SCHEDULED_AT = "rowq.scheduledAt"
# A job's message is stored in one item, which DynamoDB limits to 400 KB.
MAX_CONTENT_BYTES = 256 * 1024
NAME = re.compile(r"[A-Za-z0-9_.-]{1,80}")


class Missed(StrEnum):
    """What a job sends for the occurrences that fell in an outage."""

    ONCE = "once"
    SKIP = "skip"
    ALL = "all"

    @classmethod
    def parse(cls, text: str) -> "Missed":
        if text not in tuple(cls):
            raise InvalidParameterValue.of("Missed", text, "Must be once, skip or all.")
        return cls(text)


@dataclass(frozen=True)
class CronJob:
    name: str
    expression: str
    body: str
    time_zone: str = DEFAULT_ZONE
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    group_id: str | None = None
    # None leaves an existing job as it is, and starts a new one.
    paused: bool | None = False
    missed: Missed = Missed.ONCE

    @property
    def content(self) -> Content:
        system = {} if self.group_id is None else {GROUP_ID: self.group_id}
        return Content(self.body, dict(sorted(self.attributes.items())), system)

    def check(self) -> None:
        """Check what does not depend on the queue."""
        check_name(self.name)
        parse_schedule(self.expression, self.time_zone)
        if SCHEDULED_AT in self.attributes or len(self.attributes) >= MAX_ATTRIBUTES:
            raise InvalidParameterValue(
                f"A cron job adds the attribute {SCHEDULED_AT} to each message, so it can have up "
                f"to {MAX_ATTRIBUTES - 1} other attributes."
            )


class ListedJob(NamedTuple):
    job: CronJob
    next_ms: list[int]
    # Why the job could not send its last occurrence, until it sends one.
    error: str | None


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise InvalidParameterValue(
            "A cron job's name has 1 to 80 letters, digits, hyphens, underscores and periods."
        )


def message_for(name: str, content: Content, time_ms: int, *, fifo: bool) -> Outgoing:
    """The message of one occurrence."""
    time = f"{datetime.fromtimestamp(time_ms // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return Outgoing(
        content.body,
        {**content.attributes, SCHEDULED_AT: Attribute("String", time)},
        delay_s=0,
        group_id=content.system_attributes.get(GROUP_ID, name if fifo else None),
        deduplication_id=f"{name}@{time}" if fifo else None,
    )
