"""Counting queues, and the actions on a whole queue."""

from collections.abc import Sequence

import rowq
from rowq.client.transport import Members
from rowq.client.values import without_none
from rowq.protocol.actions.describe_queues import MAX_NAMES
from rowq_cli.console.calls.call import Call, QueueCall
from rowq_cli.console.calls.labels import LABELS
from rowq_cli.console.calls.webhooks import shown_webhook
from rowq_cli.overview import Summary
from rowq_cli.setting_options import OPTIONS

_LIMIT_LABELS = {each.attribute: LABELS.get(name, name).lower() for name, each in OPTIONS.items()}
_LIMIT_LABELS |= {"GroupPaused": "a paused group"}


class Service(Call):
    def run(self, client: rowq.Client) -> Members:
        endpoint = repr(client.transport).rpartition("@")[2]
        return {"endpoint": endpoint, "scope": client.call("GetCallerRights")["Scope"]}


class Names(Call):
    def run(self, client: rowq.Client) -> object:
        return [queue.name for queue in client.queues()]


class Queues(Call):
    token: str | None = None
    limit: int | None = None

    def run(self, client: rowq.Client) -> object:
        page = client.call(
            "DescribeQueues", **without_none(NextToken=self.token, MaxResults=self.limit)
        )
        return {"queues": [*map(_shown, page["Queues"])], "token": page.get("NextToken")}


class Count(QueueCall):
    def on(self, queue: rowq.Queue) -> object:
        found = counted_by_name(queue.client, [queue.name]).get(queue.name)
        if found is None:
            raise rowq.QueueNotFound(
                f"The queue {queue.name} does not exist, or you have no rights on it."
            )
        if "error" in found:
            raise rowq.Refused(found["error"])
        return found


class Pause(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.pause()


class Resume(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.resume()


class Purge(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.purge()


class DeleteQueue(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.delete()


def counted_by_name(client: rowq.Client, names: Sequence[str]) -> dict[str, Members]:
    return {
        entry["QueueName"]: _shown(entry)
        for start in range(0, len(names), MAX_NAMES)
        for entry in client.call("DescribeQueues", QueueNames=names[start : start + MAX_NAMES])[
            "Queues"
        ]
    }


def limit_labels(names: Sequence[str]) -> list[str]:
    return [_LIMIT_LABELS.get(name, name) for name in names]


def _shown(entry: Members) -> Members:
    if "Error" in entry:
        return {"name": entry["QueueName"], "error": entry["Error"]}
    return Summary.of(entry)._asdict() | {
        "retention_seconds": entry["MessageRetentionPeriod"],
        "is_limited": "Limits" in entry,
        "held_back_by": limit_labels(entry.get("HeldBackBy", [])),
        "webhook": shown_webhook(rowq.Webhook.of(entry["Webhook"])) if "Webhook" in entry else None,
    }
