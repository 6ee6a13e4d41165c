"""A queue's cron jobs."""

from typing import ClassVar

import rowq
from rowq_cli.console.calls.call import QueueCall, epoch_ms
from rowq_cli.console.calls.errors import BadField
from rowq_cli.console.calls.messages import PREVIEW_CHARACTERS
from rowq_cli.console.calls.send import MESSAGE_FIELDS, TypedAttribute, attributes_of


class CronJobs(QueueCall):
    def on(self, queue: rowq.Queue) -> object:
        return [
            {
                "name": job.name,
                "expression": job.expression,
                "time_zone": job.time_zone,
                "preview": job.body[:PREVIEW_CHARACTERS],
                "paused": job.paused,
                "next_ms": [epoch_ms(each) for each in job.next_times],
                "error": job.error,
            }
            for job in queue.cron
        ]


class CreateCronJob(QueueCall):
    FIELDS: ClassVar = {
        "time_zone": "TimeZone|time zone",
        "expression": "[Ee]xpression",
        "name": r"\b[Nn]ame\b",
    } | MESSAGE_FIELDS

    name: str
    expression: str
    time_zone: str
    body: str
    attributes: tuple[TypedAttribute, ...] = ()
    group_id: str = ""

    def on(self, queue: rowq.Queue) -> None:
        if queue.cron.get(name := self.name.strip()):
            raise BadField("name", f"The cron job {name} already exists.")
        queue.cron.put(
            name,
            self.expression.strip(),
            self.body,
            time_zone=self.time_zone.strip(),
            attributes=attributes_of(self.attributes),
            group_id=self.group_id.strip() or None,
        )


class PauseCronJob(QueueCall):
    name: str
    paused: bool

    def on(self, queue: rowq.Queue) -> None:
        (queue.cron.pause if self.paused else queue.cron.resume)(self.name)


class DeleteCronJob(QueueCall):
    name: str

    def on(self, queue: rowq.Queue) -> None:
        queue.cron.delete(self.name)
