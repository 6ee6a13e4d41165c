"""A message's history, and the periods by which the archive is read."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from rowq.client import values
from rowq.client.errors import InvalidRequest
from rowq.client.messages import FailedDelivery
from rowq.client.transport import Members
from rowq.engine import EventType, Period

# A point in time, or how long ago it was.
Moment = datetime | timedelta


class Event(NamedTuple):
    type: EventType
    at: datetime
    # Where the message or its copy went, and its id there.
    queue: str | None = None
    message_id: str | None = None
    failure: FailedDelivery | None = None
    # True if a purge deleted the message.
    purged: bool = False
    # For SENT: the id of the message that a redrive or a replay made this one from.
    copy_of: str | None = None

    @classmethod
    def of(cls, members: Members) -> "Event":
        return cls(
            EventType(members["Type"]),
            values.from_epoch_ms(members["Timestamp"]),
            members.get("QueueName"),
            members.get("MessageId"),
            FailedDelivery.of(members["Failure"]) if "Failure" in members else None,
            members.get("Purged", False),
            members.get("CopyOf"),
        )


class History(NamedTuple):
    # Oldest first.
    events: list[Event]
    # Why the message could not be followed to its end, if it could not.
    incomplete_reason: str | None

    @classmethod
    def of(cls, response: Members) -> "History":
        return cls([*map(Event.of, response["Events"])], response.get("IncompleteReason"))


def fixed(moment: Moment) -> datetime:
    """Every page of a peek must ask for the same period, however long the peek takes."""
    if isinstance(moment, timedelta):
        return datetime.now(UTC) - moment
    if isinstance(moment, datetime) and moment.utcoffset() is not None:
        return moment
    raise InvalidRequest(f"{moment!r} is not a timedelta, or a datetime with a time zone.")


def replay_period(since: Moment, until: Moment | None) -> Members:
    """Without an end, the service stops at the task's start, by its own clock."""
    return {"EndTime": Period().end_ms} | period_members(fixed(since), until)


def period_members(since: Moment | None, until: Moment | None) -> Members:
    times = {"StartTime": since, "EndTime": until}
    epoch, unit = values.from_epoch_ms(0), timedelta(milliseconds=1)
    return {
        name: max(0, (fixed(time) - epoch) // unit)
        for name, time in times.items()
        if time is not None
    }
