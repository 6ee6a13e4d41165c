"""The files that the command line reads. A bad one must end in a `Failure`, with its reason."""

import io
import json
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from rowq_cli import queues_file
from rowq_cli.terminal import Failure
from rowq_cli.transfer import records
from rowq_cli.transfer.load_file import load
from rowq_server.backends import Backend
from tests.fuzzing.feature_targets import decoded, texts
from tests.fuzzing.targets import Target, as_bytes, documents


@contextmanager
def refusals_noted(world):
    try:
        yield
    except Failure as failure:
        world.refusals.append(failure.message)


def read_toml(text):
    with TemporaryDirectory() as folder:
        path = Path(folder, "queues.toml")
        path.write_bytes(as_bytes(text))
        return queues_file.read(path)


async def toml_file(world, text):
    backend = Backend(world.engine.store, "", None, None)
    with refusals_noted(world):
        declared = read_toml(text)
        await queues_file.declare(world.engine, backend, declared)
        await queues_file.declare_webhooks(world.webhooks, declared)


def as_toml(value):
    """TOML has no null, so that stands for a date, which JSON lacks."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{json.dumps(key)} = {as_toml(value[key])}' for key in value)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return "2027-01-15" if value is None else json.dumps(value).replace("Infinity", "inf")


def toml_table(path):
    """Each table has its own target, or most damage would fall on the levels above it."""
    return decoded(lambda world, table: toml_file(world, f"{path} = {as_toml(table)}"))


async def export_file(world, text):
    for name in ("jobs", "jobs.fifo"):
        queue = SimpleNamespace(name=name, is_fifo="." in name, attributes=dict)
        with refusals_noted(world):
            file = io.BytesIO(as_bytes(text))
            load(queue, file, records.messages, from_line=1, parallel=1, dry_run=True)


QUEUE = {
    "rate-limit": "100/5m,20",
    "max-in-flight": 8,
    "group-rate-limit": "2/s",
    "group-max-in-flight": 2,
    "archive": "1d",
    "deduplication-mode": "replace",
    "dead-letter-queue": "dead",
    "max-receives": 3,
    "set": {"RetryBackoff": {"initialSeconds": 1, "multiplier": 2, "maximumSeconds": 9}},
    "tags": {"team": "a"},
}
CRON_JOB = {
    "expression": "0 9 * * 1",
    "body": "a",
    "time-zone": "Europe/Berlin",
    "attributes": {"kind": "a", "total": 1.5},
    "group": "g",
    "priority": 0,
    "paused": False,
    "missed": "skip",
}
WEBHOOK = {
    "url": "https://app.test/hook",
    "timeout": "30s",
    "max-concurrency": 5,
    "headers": {"X-Key": "a"},
    "secret": "whsec_" + "abc0" * 8,
}
TOPIC = {
    "max-message-size": 2048,
    "tags": {"team": "a"},
    "set": {"DisplayName": "a"},
    "subscriptions": {"jobs": {"filter": {"a": [1]}, "filter-on-body": True, "raw": False}},
    "cron": {"job": {"expression": "every 1m", "body": "a"}},
}
WHOLE_FILE = """# Queues
[queues."new.fifo"]
rate-limit = "14/s"
cron.job = {expression = "every 1m", body = "a", group = "a"}
[topics."new.fifo".subscriptions."new.fifo"]
filter = {total = [{numeric = [">", 5]}]}
"""
RECORD = {
    "body": "a",
    "attributes": {"a": "b", "c": 1.5, "d": {"type": "Binary", "value": "AA=="}},
    "group_id": "g",
    "state": "archived",
    "due_at": "2027-01-15T08:00:00.000Z",
    "replay_of": "1",
    "outcome": "deleted",
    "failures": [{"type": "retry", "error": "a"}],
}
SCHEDULED = {"body": "a", "group_id": "g", "due_at": "2020-01-15T08:00:00+01:00"}
WHOLE_EXPORT = "\n".join(["", *map(json.dumps, [{records.HEADER: 1}, RECORD, records.trailer(1)])])

FILE_TARGETS = {
    "TOML file": Target(texts(WHOLE_FILE), toml_file),
    "TOML queue": Target(documents(QUEUE), toml_table("queues.new")),
    "TOML cron job": Target(documents(CRON_JOB), toml_table("queues.jobs.cron.job")),
    "TOML webhook": Target(documents(WEBHOOK), toml_table("queues.jobs.webhook")),
    "TOML topic": Target(documents(TOPIC), toml_table("topics.new")),
    "export record": Target(documents(RECORD, SCHEDULED), export_file),
    "export file": Target(texts(WHOLE_EXPORT), export_file),
}
