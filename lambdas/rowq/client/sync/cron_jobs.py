# Generated from ../aio/cron_jobs.py by `make generate`. Do not edit.
"""Putting, listing and deleting the cron jobs of a queue or a topic."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rowq.client.cron_jobs import CronJob
from rowq.client.messages import Outgoing, send_members
from rowq.client.sync.paging import paged
from rowq.client.values import Body, Value, without_none
from rowq.engine import DEFAULT_ZONE, Attribute, Missed

if TYPE_CHECKING:
    from rowq.client.sync.queue_settings import QueueSettings
    from rowq.client.sync.topics import Topic


class CronJobs:
    """Cron jobs, as `Queue.cron` or `Topic.cron`. Iterating yields them in order of name."""

    def __init__(self, target: "QueueSettings | Topic") -> None:
        self._target = target

    def __iter__(self) -> Iterator[CronJob]:
        for each in paged(self._target.call, "ListCronJobs", "CronJobs"):
            yield CronJob.of(each)

    def put(
        self,
        name: str,
        expression: str,
        body: Body,
        *,
        time_zone: str = DEFAULT_ZONE,
        attributes: Mapping[str, Value | Attribute] | None = None,
        group_id: str | None = None,
        priority: int | None = None,
        paused: bool | None = None,
        missed: Missed | str = Missed.ONCE,
    ) -> CronJob:
        """Create or replace a job. Unless `paused` is given, a paused job stays paused."""
        message = Outgoing(body, attributes=attributes, group_id=group_id, priority=priority)
        response = self._target.call(
            "PutCronJob",
            Name=name,
            Expression=expression,
            TimeZone=time_zone,
            Missed=str(missed),
            **without_none(Paused=paused),
            **send_members(message),
        )
        return CronJob.of(response["CronJob"])

    def get(self, name: str) -> CronJob | None:
        response = self._target.call("ListCronJobs", Name=name)
        return next(map(CronJob.of, response["CronJobs"]), None)

    def delete(self, name: str) -> None:
        """It is not an error if there is no such job."""
        self._target.call("DeleteCronJob", Name=name)

    def pause(self, name: str) -> CronJob:
        response = self._target.call("PauseCronJob", Name=name)
        return CronJob.of(response["CronJob"])

    def resume(self, name: str) -> CronJob:
        """The job goes on from now. What fell due while it was paused is not sent."""
        response = self._target.call("ResumeCronJob", Name=name)
        return CronJob.of(response["CronJob"])
