"""The tables `[queues.QUEUE.cron.NAME]` of a TOML file of queues."""

from difflib import get_close_matches

from rowq.engine import DEFAULT_ZONE, PRIORITY, Attribute, CronJob, Missed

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
_TYPE_NAMES = {str: "a string", dict: "a table", int: "a whole number", bool: "true or false"}


def parse_job(name: str, table: object) -> CronJob:
    if not isinstance(table, dict):
        raise ValueError("It must be a table, with an expression and a body.")
    for key, value in table.items():
        if key not in _TYPES:
            (nearest,) = get_close_matches(key.lower(), _TYPES, n=1, cutoff=0)
            raise ValueError(f"There is no setting {key}. The nearest is {nearest}.")
        if type(value) is not _TYPES[key]:
            raise ValueError(f"{key} must be {_TYPE_NAMES[_TYPES[key]]}.")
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
