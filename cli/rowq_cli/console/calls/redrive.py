"""Starting, following and stopping a redrive. The page identifies a task by its start time."""

import rowq
from rowq_cli.console.calls.call import QueueCall, epoch_ms
from rowq_cli.redrive_failure import describe_failure


class Redrive(QueueCall):
    ids: list[str] | None = None
    filter: str | None = None
    to: str | None = None
    per_second: int | None = None

    def on(self, queue: rowq.Queue) -> object:
        return _shown(
            queue.redrive(to=self.to, per_second=self.per_second, ids=self.ids, filter=self.filter)
        )


class Progress(QueueCall):
    # If this is omitted, the call finds the task that is running.
    started_ms: int | None = None

    def on(self, queue: rowq.Queue) -> object:
        task = _find(queue, self.started_ms)
        return task and _shown(task)


class StopRedrive(QueueCall):
    started_ms: int

    def on(self, queue: rowq.Queue) -> object:
        task = _find(queue, self.started_ms)
        return task and _shown(task.cancel() if task.handle else task)


def _find(queue: rowq.Queue, started_ms: int | None) -> rowq.MoveTask | None:
    for task in queue.moves():
        if epoch_ms(task.started_at) == started_ms or (started_ms is None and not task.done):
            return task
    return None


def _shown(task: rowq.MoveTask) -> object:
    return {
        "started_ms": epoch_ms(task.started_at),
        "status": task.status,
        "done": task.done,
        "moved": task.moved,
        "to_move": task.to_move,
        "destination": task.destination,
        "dry_run": task.dry_run,
        "failure": describe_failure(task),
    }
