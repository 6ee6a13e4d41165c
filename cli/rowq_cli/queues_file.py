"""Reading a TOML file of queues, and creating or updating those queues on the local server."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from rowq.engine import (
    KMS_KEY,
    RETENTION,
    Engine,
    QueueDoesNotExist,
    QueueNameExists,
    gather_all,
)
from rowq.webhooks import Webhooks
from rowq_cli import webhook_values
from rowq_cli.cron_tables import parse_jobs
from rowq_cli.setting_options import DEAD_LETTER_QUEUE, MAX_RECEIVES_OPTION, OPTIONS, RECEIVE_COUNT
from rowq_cli.settings import DEAD_LETTER_QUEUE_ATTRIBUTES, QueueSettings, check
from rowq_cli.times import format_duration
from rowq_cli.toml_tables import errors_prefixed, string_table
from rowq_cli.topic_tables import TopicSettings, declare_topic, parse_topic
from rowq_server.backends import Backend

_KEYS = [*OPTIONS, DEAD_LETTER_QUEUE, MAX_RECEIVES_OPTION, "tags", "set", "cron", "webhook"]


class QueuesFile(dict[str, QueueSettings]):
    """The file's queues by name, and the topics that deliver to them."""

    def __init__(self) -> None:
        self.topics: dict[str, TopicSettings] = {}


def read(path: Path, *, force: bool = False) -> QueuesFile:
    with errors_prefixed(path):
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError("It is not UTF-8. Save it as UTF-8.") from None
        are_tables = all(isinstance(each, dict) for each in document.values())
        if not (document and are_tables and document.keys() <= {"queues", "topics"}):
            raise ValueError(
                "It must hold only a table [queues.NAME] for each queue, and [topics.NAME] for "
                "each topic."
            )
    queues = QueuesFile()
    for name, table in document.get("topics", {}).items():
        with errors_prefixed(f"{path}, topic {name}"):
            queues.topics[name] = parse_topic(name, table)
    for name, table in document.get("queues", {}).items():
        with errors_prefixed(f"{path}, queue {name}"):
            queues[name] = _parse_queue(name, table)._replace(force=force)
    return queues


async def declare(engine: Engine, backend: Backend, queues: QueuesFile) -> None:
    """Redrive policies are set last, so the order of the queues in the file does not matter."""
    await _check_no_message_expires(engine, queues)
    for name, wanted in queues.items():
        with errors_prefixed(f"The queue {name}"):
            if backend.check_kms_key and (key := wanted.attributes.get(KMS_KEY)):
                await backend.check_kms_key(key)
            await _create_or_update(engine, name, wanted.attributes)
            if wanted.tags:
                await engine.tag(name, wanted.tags)
            for job in wanted.cron_jobs:
                with errors_prefixed(f"cron job {job.name}"):
                    await engine.cron.put(name, job)
    for name, wanted in queues.items():
        with errors_prefixed(f"The queue {name}"):
            if wanted.target:
                try:
                    await engine.queue(wanted.target)
                except QueueDoesNotExist:
                    await _create_or_update(engine, wanted.target, DEAD_LETTER_QUEUE_ATTRIBUTES)
            current = (await engine.queue(name)).attributes
            arn = f"arn:aws:sqs:{backend.region}:{backend.account}:{name}"
            if policy := wanted.with_current_policy(current).redrive_policy(arn):
                await _create_or_update(engine, name, policy)
    for name, topic in queues.topics.items():
        with errors_prefixed(f"The topic {name}"):
            arn = f"arn:aws:sns:{backend.region}:{backend.account}:{name}"
            await declare_topic(engine, name, arn, topic)


async def declare_webhooks(webhooks: Webhooks, queues: Mapping[str, QueueSettings]) -> None:
    async def declare_one(name: str, wanted: QueueSettings) -> None:
        with errors_prefixed(f"The queue {name}"):
            if wanted.webhook:
                await webhooks.put(name, wanted.webhook)
            elif wanted.webhook is False:
                await webhooks.delete(name)

    await gather_all([declare_one(*each) for each in queues.items()])


async def _check_no_message_expires(engine: Engine, queues: Mapping[str, QueueSettings]) -> None:
    for name, wanted in queues.items():
        with errors_prefixed(f"The queue {name}"):
            if not wanted.force and await engine.would_expire(name, wanted.attributes):
                retention = format_duration(int(wanted.attributes[RETENTION]), units=4)
                raise ValueError(
                    f"A retention of {retention} would expire messages that it holds, so nothing "
                    "was changed. Keep its retention until they are gone, or add --force."
                )
            if not wanted.force and await _shortens_archive(engine, name, wanted.attributes):
                raise ValueError(
                    "This would erase messages from its archive, so nothing was changed. "
                    "Keep its archive as it is, or add --force."
                )


async def _shortens_archive(engine: Engine, name: str, wanted: Mapping[str, str]) -> bool:
    try:
        old_s = (await engine.queue(name)).archive_s
    except QueueDoesNotExist:
        return False
    return int(wanted.get("ArchiveSeconds", old_s) or 0) < old_s


async def _create_or_update(engine: Engine, name: str, wanted: Mapping[str, str]) -> None:
    try:
        kind = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
        await engine.create_queue(name, kind | dict(wanted), {})
    except QueueNameExists:
        await engine.set_attributes(name, wanted)


def _parse_queue(name: str, table: object) -> QueueSettings:
    if not isinstance(table, dict):
        raise ValueError(f"It must be a table, [queues.{name}].")
    if "fifo" in table:
        raise ValueError(f'A FIFO queue is named in quotes: [queues."{name}.fifo"].')
    found = string_table(table, "set")
    for key, value in table.items():
        if key not in _KEYS:
            (nearest,) = get_close_matches(key.lower(), _KEYS, n=1, cutoff=0)
            raise ValueError(f"There is no setting {key}. The nearest is {nearest}.")
        if key in OPTIONS:
            with errors_prefixed(key):
                found[OPTIONS[key].attribute] = OPTIONS[key].convert(value, None, None)
    target, receives = table.get(DEAD_LETTER_QUEUE), table.get(MAX_RECEIVES_OPTION)
    if target is not None and not (target and isinstance(target, str)):
        raise ValueError("dead-letter-queue must be the name of a queue.")
    if receives is not None:
        with errors_prefixed(MAX_RECEIVES_OPTION):
            receives = RECEIVE_COUNT(str(receives))
    wanted = QueueSettings(found, string_table(table, "tags"), target, receives)
    wanted = wanted._replace(cron_jobs=tuple(parse_jobs(table.get("cron", {}))))
    check(name, wanted)
    with errors_prefixed("webhook"):
        return wanted._replace(webhook=webhook_values.from_table(table.get("webhook")))
