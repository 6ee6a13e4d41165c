"""The queues that a TOML file describes, and bringing a server's into line with them."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from rowq.engine import (
    MAX_RECEIVES,
    RETENTION,
    Engine,
    QueueDoesNotExist,
    QueueError,
    QueueNameExists,
    attributes,
)
from rowq_cli import settings
from rowq_cli.settings import SETTINGS, Wanted
from rowq_cli.terminal import Failure
from rowq_cli.times import spelled
from rowq_server.backends import Backend

_KEYS = [*SETTINGS, "dead-letter-queue", "max-receives", "tags", "set"]


def read(path: Path, *, force: bool = False) -> dict[str, Wanted]:
    with _about(path):
        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError("It is not UTF-8. Save it as UTF-8.") from None
        if document.keys() != {"queues"} or not isinstance(document["queues"], dict):
            raise ValueError("It must hold only a table [queues.NAME] for each queue.")
    queues = {}
    for name, table in document["queues"].items():
        with _about(f"{path}, queue {name}"):
            queues[name] = _wanted(name, table)._replace(force=force)
    return queues


async def declare(engine: Engine, backend: Backend, queues: Mapping[str, Wanted]) -> None:
    """Dead letters are wired last, so that the order in the file does not matter."""
    await _refuse_to_expire(engine, queues)
    for name, wanted in queues.items():
        with _about(f"The queue {name}"):
            if backend.check_kms_key and (key := wanted.attributes.get(attributes.KMS_KEY)):
                await backend.check_kms_key(key)
            await _ensure(engine, name, wanted.attributes)
            if wanted.tags:
                await engine.tag(name, wanted.tags)
    for name, wanted in queues.items():
        with _about(f"The queue {name}"):
            if target := wanted.target:
                try:
                    await engine.queue(target)
                except QueueDoesNotExist:
                    await _ensure(engine, target, settings.DEAD_LETTER_QUEUE)
                arn = f"arn:aws:sqs:{backend.region}:{backend.account}:{target}"
                receives = wanted.keeping_policy((await engine.queue(name)).attributes).max_receives
                await _ensure(engine, name, settings.redrive_policy(arn, receives))
            elif wanted.dead_letter_queue:
                await _ensure(engine, name, {"RedrivePolicy": ""})


async def _refuse_to_expire(engine: Engine, queues: Mapping[str, Wanted]) -> None:
    for name, wanted in queues.items():
        with _about(f"The queue {name}"):
            if not wanted.force and await engine.would_expire(name, wanted.attributes):
                retention = spelled(int(wanted.attributes[RETENTION]), units=4)
                raise ValueError(
                    f"A retention of {retention} would expire messages that it holds, so nothing "
                    "was changed. Keep its retention until they are gone, or add --force."
                )


async def _ensure(engine: Engine, name: str, wanted: Mapping[str, str]) -> None:
    try:
        kind = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
        await engine.create_queue(name, kind | dict(wanted), {})
    except QueueNameExists:
        await engine.set_attributes(name, wanted)


def _wanted(name: str, table: object) -> Wanted:
    if not isinstance(table, dict):
        raise ValueError(f"It must be a table, [queues.{name}].")
    if "fifo" in table:
        raise ValueError(f'A FIFO queue is named in quotes: [queues."{name}.fifo"].')
    found = _texts(table, "set")
    for key, value in table.items():
        if key not in _KEYS:
            (nearest,) = get_close_matches(key.lower(), _KEYS, n=1, cutoff=0)
            raise ValueError(f"There is no setting {key}. The nearest is {nearest}.")
        if key in SETTINGS:
            with _about(key):
                found[SETTINGS[key].attribute] = settings.attribute_text(key, value)
    target, receives = table.get("dead-letter-queue"), table.get("max-receives")
    if target is not None and not (target and isinstance(target, str)):
        raise ValueError("dead-letter-queue must be the name of a queue.")
    if receives is not None:
        with _about("max-receives"):
            receives = click.IntRange(1, MAX_RECEIVES)(str(receives))
    wanted = Wanted(found, _texts(table, "tags"), target, receives)
    settings.check(name, wanted)
    return wanted


def _texts(table: Mapping[str, Any], key: str) -> dict[str, str]:
    if not isinstance(inner := table.get(key, {}), dict):
        raise ValueError(f'{key} must be a table, such as {{name = "value"}}.')
    return {
        name: json.dumps(value) if isinstance(value, dict | bool) else str(value)
        for name, value in inner.items()
    }


@contextmanager
def _about(place: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, QueueError, click.ClickException) as error:
        raise Failure(f"{place}: {error}") from None
