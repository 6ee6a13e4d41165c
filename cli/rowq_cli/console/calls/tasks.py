"""Starting, following and stopping the tasks that move, replay or delete messages."""

from typing import ClassVar, Literal

import click

import rowq
from rowq.engine import NO_SOURCE, queue_name_in_arn
from rowq_cli.console.calls.call import Call, QueueCall, epoch_ms
from rowq_cli.console.calls.errors import BadField, parsed
from rowq_cli.console.calls.selection import Selection
from rowq_cli.redrive_failure import describe_failure, only_left_messages


class StartTask(QueueCall, kw_only=True):
    FIELDS: ClassVar = {"rate": "PerSecond", "to": "[Dd]estination|FIFO"}

    kind: Literal["REDRIVE", "MOVE", "CANCEL", "REPLAY"]
    # Either the ids of the messages, or the search that finds them.
    which: list[str] | Selection
    dry_run: bool
    # None sends each message back to where it came from.
    to: str | None = None
    rate: str = ""

    def on(self, queue: rowq.Queue) -> object:
        if self.to == "" or (self.to is None and self.kind == "MOVE"):
            raise BadField("to", "Name the queue that the messages should go to.")
        try:
            return _shown(self._start(queue))
        except rowq.QueueNotFound as error:
            if self.to and f" {self.to} " in str(error):
                raise BadField("to", f"The queue {self.to} does not exist.") from None
            raise

    def _start(self, queue: rowq.Queue) -> rowq.MoveTask:
        which, to, dry_run = self.which, self.to, self.dry_run
        rate = parsed("rate", click.INT, self.rate)
        if self.kind == "REPLAY":
            if isinstance(which, list) or which.since is None:
                raise rowq.InvalidRequest("A replay needs a period.")
            return queue.replay(
                since=which.since,
                until=which.until,
                to=to,
                per_second=rate,
                filter=which.filter,
                dry_run=dry_run,
            )
        if isinstance(which, Selection) and which.message_id:
            which = [which.message_id]
        ids, pattern = (which, None) if isinstance(which, list) else (None, which.filter)
        if self.kind == "CANCEL":
            return queue.cancel_matching(pattern, ids=ids, dry_run=dry_run)
        if self.kind == "MOVE" and to:
            return queue.move(to, per_second=rate, ids=ids, filter=pattern, dry_run=dry_run)
        return queue.redrive(to=to, per_second=rate, ids=ids, filter=pattern, dry_run=dry_run)


class Tasks(Call):
    """The page also takes this call's answers as the sign that the service is responding."""

    def run(self, client: rowq.Client) -> object:
        return [
            _shown(rowq.MoveTask.of(client.queue(queue_name_in_arn(entry["SourceArn"])), entry))
            for entry in client.call("ListRecentTasks")["Tasks"]
        ]


class Task(QueueCall):
    handle: str

    def on(self, queue: rowq.Queue) -> object:
        entry = queue.client.call("GetMessageMoveTask", TaskHandle=self.handle)["Task"]
        return _shown(rowq.MoveTask.of(queue, entry))


class StopTask(Call):
    handle: str

    def run(self, client: rowq.Client) -> None:
        client.call("CancelMessageMoveTask", TaskHandle=self.handle)


def _shown(task: rowq.MoveTask) -> object:
    return {
        "queue": task.source.name,
        "started_ms": epoch_ms(task.started_at),
        "handle": task.handle,
        "kind": task.kind,
        "status": task.status,
        "done": task.done,
        "count": task.selected,
        "destination": task.destination,
        "failure": describe_failure(task),
        "only_left_messages": only_left_messages(task),
        "left_strays": any(each.reason == NO_SOURCE for each in task.left),
    }
