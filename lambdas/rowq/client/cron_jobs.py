"""Putting, listing and deleting a queue's cron jobs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from rowq.client import values
from rowq.client.errors import InvalidRequest
from rowq.client.handles import QueueHandle
from rowq.client.messages import Outgoing, send_members
from rowq.client.transport import Members
from rowq.client.values import Value
from rowq.engine import DEFAULT_ZONE, Attribute, Missed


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


class CronJobs:
    """A queue's cron jobs, as `Queue.cron`. Iterating yields them in order of name."""

    def __init__(self, queue: QueueHandle) -> None:
        self._queue = queue

    def __iter__(self) -> Iterator[CronJob]:
        page: Members = {}
        while True:
            response = self._queue.call("ListCronJobs", **page)
            yield from map(CronJob.of, response["CronJobs"])
            if "NextToken" not in response:
                return
            page = {"NextToken": response["NextToken"]}

    def put(
        self,
        name: str,
        expression: str,
        body: str,
        *,
        time_zone: str = DEFAULT_ZONE,
        attributes: Mapping[str, Value | Attribute] | None = None,
        group_id: str | None = None,
        priority: int | None = None,
        paused: bool = False,
        missed: Missed | str = Missed.ONCE,
    ) -> CronJob:
        """Create or replace a job. Putting an unchanged job again does nothing."""
        message = Outgoing(body, attributes=attributes, group_id=group_id, priority=priority)
        response = self._queue.call(
            "PutCronJob",
            Name=name,
            Expression=expression,
            TimeZone=time_zone,
            Paused=paused,
            Missed=str(missed),
            **send_members(message),
        )
        return CronJob.of(response["CronJob"])

    def get(self, name: str) -> CronJob | None:
        found = self._queue.call("ListCronJobs", Name=name)["CronJobs"]
        return CronJob.of(found[0]) if found else None

    def delete(self, name: str) -> None:
        """It is not an error if there is no such job."""
        self._queue.call("DeleteCronJob", Name=name)

    def pause(self, name: str) -> CronJob:
        return self._put_again(name, paused=True)

    def resume(self, name: str) -> CronJob:
        """The job goes on from now. What fell due while it was paused is not sent."""
        return self._put_again(name, paused=False)

    def _put_again(self, name: str, *, paused: bool) -> CronJob:
        if (job := self.get(name)) is None:
            raise InvalidRequest(f"The queue {self._queue.name} has no cron job {name}.")
        return self.put(
            name,
            job.expression,
            job.body,
            time_zone=job.time_zone,
            attributes=job.typed_attributes,
            group_id=job.group_id,
            paused=paused,
            missed=job.missed,
        )
