"""The tables `[queues.QUEUE.cron.NAME]` of a TOML file of queues."""

from typing import Any

from rowq.engine import DEFAULT_ZONE, PRIORITY, Attribute, CronJob, Missed
from rowq_cli.toml_tables import checked_table, errors_prefixed

_TYPES = {
    "expression": str,
    "body": str,
    "time-zone": str,
    "attributes": dict,
    "group": str,
    "priority": int,
    "paused": bool,
    "missed": str,
}


def parse_jobs(tables: object) -> list[CronJob]:
    if not isinstance(tables, dict):
        raise ValueError("cron must hold a table for each job, such as [queues.jobs.cron.report].")
    jobs = []
    for name, table in tables.items():
        with errors_prefixed(f"cron job {name}"):
            jobs.append(_parse_job(name, checked_table(table, _TYPES)))
    return jobs


def _parse_job(name: str, table: dict[str, Any]) -> CronJob:
    if missing := {"expression", "body"} - table.keys():
        raise ValueError(f"It needs {' and '.join(sorted(missing))}.")
    attributes = table.get("attributes", {})
    if "priority" in table:
        attributes = {**attributes, PRIORITY: table["priority"]}
    job = CronJob(
        name,
        table["expression"],
        table["body"],
        table.get("time-zone", DEFAULT_ZONE),
        {key: _attribute(key, value) for key, value in attributes.items()},
        table.get("group"),
        # Unless the file says, a restart does not resume a job that somebody has paused.
        table.get("paused"),
        Missed.parse(table.get("missed", Missed.ONCE)),
    )
    job.check()
    return job


def _attribute(name: str, value: object) -> Attribute:
    if type(value) not in (str, int, float):
        raise ValueError(f"The attribute {name} must be a string or a number.")
    return Attribute("String" if isinstance(value, str) else "Number", str(value))
