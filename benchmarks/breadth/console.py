"""The calls that the console's page makes, from their JSON to their answer's."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from benchmarks.breadth.cases import FLAT, LINEAR, Case, Interface
from benchmarks.breadth.site import DEAD, DEEP, TEAM, Site
from rowq_cli.console.calls import CALLS


def _task(s: Site) -> dict[str, Any]:
    task = s.running_task()
    return {"queue": task.source.name, "handle": task.handle}


def _search(queue: str, text: str = "") -> dict[str, Any]:
    return {"queue": queue, "selection": {"search": text}}


def _redrive(s: Site) -> dict[str, Any]:
    order = {"kind": "REDRIVE", "which": {}, "dry_run": False}
    return {"queue": s.dead_letters().name, "to": s.new_queue().name, **order}


def _large_message(s: Site) -> dict[str, Any]:
    queue = s.holding_body()
    return {"queue": queue.name, "id": next(queue.peek()).id}


def _locate(s: Site) -> dict[str, Any]:
    return {"id": s.last_id(), "queues": [f"{TEAM}{n}" for n in range(s.size.items)]}


_CASES = [
    Case("Service", FLAT, lambda s: {}),
    Case("Names", LINEAR, lambda s: {}),
    Case("Queues", LINEAR, lambda s: {}),
    Case("Count", FLAT, lambda s: {"queue": DEEP}),
    Case("Details", FLAT, lambda s: {"queue": DEEP}),
    Case("Configure", FLAT, lambda s: {"queue": DEEP, "changes": {"lease": "1m"}}),
    Case("Pause", FLAT, lambda s: {"queue": s.full_queue().name}),
    Case("Resume", FLAT, lambda s: {"queue": DEEP}),
    Case("Purge", FLAT, lambda s: {"queue": s.full_queue().name}),
    Case("Peek", FLAT, lambda s: _search(DEEP)),
    Case("Peek, by id", FLAT, lambda s: _search(DEEP, s.last_id())),
    Case("Peek, no match", LINEAR, lambda s: _search(DEAD, "kind=none")),
    Case("Causes", FLAT, lambda s: {"queue": DEAD}),
    Case("Message, a large body", LINEAR, _large_message),
    Case("Locate", LINEAR, _locate),
    Case("Send", LINEAR, lambda s: {"queue": DEEP, "body": s.body}),
    Case("Cancel", FLAT, lambda s: {"queue": DEEP, "id": s.last_id()}),
    Case("StartTask", LINEAR, _redrive),
    Case("Task", FLAT, _task),
    Case("Tasks", FLAT, lambda s: {}),
    Case("StopTask", FLAT, lambda s: {"handle": s.running_task().handle}),
]


def _call(site: Site, name: str, fields: dict[str, Any]) -> Callable[[], str]:
    body = json.dumps(fields)
    return lambda: json.dumps(msgspec.json.decode(body, type=CALLS[name]).run(site.client))


CONSOLE = Interface("console", _CASES, _call)
