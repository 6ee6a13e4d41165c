"""A queue's largest message groups, and the limits of one."""

import json
from typing import ClassVar

import click

import rowq
from rowq_cli.console.calls.call import QueueCall
from rowq_cli.console.calls.errors import BadField, parsed
from rowq_cli.console.calls.queues import limit_labels
from rowq_cli.setting_options import OPTIONS

SHOWN_GROUPS = 50

_RATE = OPTIONS["group-rate-limit"]


class Groups(QueueCall):
    FIELDS: ClassVar = {"group": "MessageGroupId"}

    # If this is given, only that group is listed, however small.
    group: str = ""

    def on(self, queue: rowq.Queue) -> object:
        found = [queue.group(self.group)] if self.group else queue.groups(SHOWN_GROUPS)
        return [*map(_shown, found)]


class PauseGroup(QueueCall):
    group: str
    paused: bool

    def on(self, queue: rowq.Queue) -> None:
        queue.set_group_limits(self.group, paused=self.paused)


class LimitGroup(QueueCall):
    """An empty field gives the group the queue's limit."""

    FIELDS: ClassVar = {"rate_limit": "RateLimit", "max_in_flight": "MaxInFlight"}

    group: str
    rate_limit: str = ""
    max_in_flight: str = ""

    def on(self, queue: rowq.Queue) -> None:
        if (rate := parsed("rate_limit", _RATE, self.rate_limit)) == "":
            raise BadField("rate_limit", "Leave it empty to use the queue's limit.")
        queue.set_group_limits(
            self.group,
            reset=True,
            # A reset would also resume the group.
            paused=queue.group(self.group).paused or None,
            rate_limit=json.loads(rate) if rate else None,
            max_in_flight=parsed("max_in_flight", click.INT, self.max_in_flight),
        )


def _shown(group: rowq.Group) -> object:
    facts = group._asdict()
    return {"oldest_age_seconds": int(facts.pop("oldest_age").total_seconds()), **facts} | {
        "held_back_by": limit_labels([each for each in group.held_back_by if "Paused" not in each]),
        "rate_limit": _RATE.format(json.dumps(group.rate_limit)) if group.rate_limit else "",
    }
