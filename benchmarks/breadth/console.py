"""The calls that the console's page makes, from their JSON to their answer's."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from benchmarks.breadth.cases import FLAT, LINEAR, Case, Interface
from benchmarks.breadth.site import DEAD, DEEP, TEAM, Site
from rowq_cli.console.calls import CALLS
from rowq_cli.console.calls.call import epoch_ms


def _task(s: Site) -> dict[str, Any]:
    task = s.running_task()
    return {"queue": task.source.name, "started_ms": epoch_ms(task.started_at)}


_CASES = [
    Case("Service", FLAT, lambda s: {}),
    Case("Queues", LINEAR, lambda s: {}),
    Case("Count", LINEAR, lambda s: {"queues": [f"{TEAM}{n}" for n in range(s.size.items)]}),
    Case("Count, a deep queue", FLAT, lambda s: {"queues": [DEEP]}),
    Case("Pause", FLAT, lambda s: {"queue": s.full_queue().name}),
    Case("Resume", FLAT, lambda s: {"queue": DEEP}),
    Case("Purge", FLAT, lambda s: {"queue": s.full_queue().name}),
    Case("Peek", FLAT, lambda s: {"queue": DEEP}),
    Case("Peek, by id", FLAT, lambda s: {"queue": DEEP, "search": s.last_id()}),
    Case("Peek, no match", LINEAR, lambda s: {"queue": DEAD, "search": "kind=none"}),
    Case("Peek, a large body", LINEAR, lambda s: {"queue": s.holding_body().name}),
    Case("Send", LINEAR, lambda s: {"queue": DEEP, "body": s.body}),
    Case("Cancel", FLAT, lambda s: {"queue": DEEP, "id": s.last_id()}),
    Case("Redrive", LINEAR, lambda s: {"queue": s.dead_letters().name, "to": s.new_queue().name}),
    Case("Progress", FLAT, _task),
    Case("StopRedrive", FLAT, _task),
    Case("Settings", FLAT, lambda s: {"queue": DEEP}),
    Case("Configure", FLAT, lambda s: {"queue": DEEP, "changes": {"lease": "1m"}}),
]


def _call(site: Site, name: str, fields: dict[str, Any]) -> Callable[[], str]:
    body = json.dumps(fields)
    return lambda: json.dumps(msgspec.json.decode(body, type=CALLS[name]).run(site.client))


CONSOLE = Interface("console", _CASES, _call)
