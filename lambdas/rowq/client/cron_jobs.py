"""A cron job, as the API describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from rowq.client import values
from rowq.client.transport import Members
from rowq.client.values import Value
from rowq.engine import Attribute, Missed


@dataclass(frozen=True)
class CronJob:
    """A cron job as it was when it was read."""

    name: str
    expression: str
    time_zone: str
    body: str
    typed_attributes: Mapping[str, Attribute] = field(repr=False)
    group_id: str | None
    paused: bool
    missed: Missed
    # Empty while the job is paused.
    next_times: tuple[datetime, ...]
    # Why the job cannot send, if it cannot.
    error: str | None

    @classmethod
    def of(cls, entry: Members) -> Self:
        attributes = entry.get("MessageAttributes", {})
        return cls(
            entry["Name"],
            entry["Expression"],
            entry["TimeZone"],
            entry["MessageBody"],
            {name: values.attribute_of(each) for name, each in attributes.items()},
            entry.get("MessageGroupId"),
            entry["Paused"],
            Missed(entry["Missed"]),
            tuple(map(values.from_epoch_ms, entry["NextTimestamps"])),
            entry.get("Error"),
        )

    @property
    def attributes(self) -> dict[str, Value]:
        return {name: values.python_value(each) for name, each in self.typed_attributes.items()}
