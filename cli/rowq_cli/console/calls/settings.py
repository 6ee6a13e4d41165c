"""A queue's details and settings, and creating one. Values are written as on the command line."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import ClassVar

import rowq
from rowq.engine import DEFAULT_MAX_RECEIVES, MAX_BATCH, MAX_PEEKED, RETENTION
from rowq_cli.console.calls.call import QueueCall
from rowq_cli.console.calls.errors import BadField, about, parsed
from rowq_cli.console.calls.labels import SECTIONS
from rowq_cli.dead_letter_queue import attributes_to_set
from rowq_cli.setting_options import (
    DEAD_LETTER_QUEUE,
    DEAD_LETTER_QUEUE_HELP,
    MAX_RECEIVES_HELP,
    MAX_RECEIVES_OPTION,
    OFF,
    OPTIONS,
    RECEIVE_COUNT,
)
from rowq_cli.settings import (
    QueueSettings,
    archive_loss_question,
    as_written,
    check,
    group_limit_warning,
    shortened_to,
)
from rowq_cli.terminal import pluralise

MAX_EXAMINED = 5 * MAX_PEEKED

_FIELDS = {name: rf"\b{each.attribute}\b" for name, each in OPTIONS.items()} | {
    DEAD_LETTER_QUEUE: "RedrivePolicy"
}
_EXAMPLES = {"backoff": "For example, 5s,10m.", "rate": "For example, 14/s or 100/5m."}


class Details(QueueCall):
    """What seldom changes: the queue's settings, and what the caller may do to it."""

    def on(self, queue: rowq.Queue) -> object:
        found = queue.attributes()
        allowed = queue.client.call("GetCallerRights", QueueName=queue.name)["AllowedActions"]
        return {
            "allowed": allowed,
            "sources": _sources(queue, allowed),
            "settings": as_written(found),
            "sections": [
                {"title": title, "fields": [*_fields(labels, fifo=queue.is_fifo)]}
                for title, labels in SECTIONS.items()
            ],
            "url": queue.url(),
            "arn": found["QueueArn"],
            "created_ms": int(found["CreatedTimestamp"]) * 1000,
            "tags": queue.tags() if "ListQueueTags" in allowed else {},
        }


class CreateQueue(QueueCall):
    FIELDS: ClassVar = _FIELDS | {"queue": "after deleting"}

    changes: dict[str, str]

    def run(self, client: rowq.Client) -> object:
        if not re.fullmatch(r"[\w-]{1,80}|[\w-]{1,75}\.fifo", self.queue, re.ASCII):
            raise BadField("queue", "Use 1 to 80 letters, digits, hyphens and underscores.")
        if _exists(client.queue(self.queue)):
            raise BadField("queue", f"The queue {self.queue} already exists.")
        given = {name: text for name, text in self.changes.items() if text.strip()}
        wanted = _wanted(self.queue, given, {})
        client.create_queue(self.queue, tags=None, **attributes_to_set(client, wanted))
        return None


class Configure(QueueCall):
    """If a change could do harm, return its consequences until they are `confirmed`."""

    FIELDS: ClassVar = _FIELDS

    # Only the fields that were edited. An empty value restores the default.
    changes: dict[str, str]
    confirmed: bool = False

    def on(self, queue: rowq.Queue) -> object:
        current = queue.attributes()
        wanted = _wanted(queue.name, self.changes, current)
        consequences = [] if self.confirmed else [*_consequences(queue, current, wanted)]
        if not consequences:
            queue.configure(**attributes_to_set(queue.client, wanted))
        return {"consequences": consequences}


def _sources(queue: rowq.Queue, allowed: list[str]) -> list[str]:
    """A consumer may not list a dead-letter queue's sources, but its first messages name some."""
    if "ListDeadLetterSourceQueues" in allowed:
        return [each.name for each in queue.sources()]
    messages = queue.peek_page(limit=MAX_BATCH).messages if "PeekMessages" in allowed else []
    return sorted({each.source for each in messages if each.source})


def _fields(labels: Mapping[str, str], *, fifo: bool) -> Iterator[object]:
    for name, label in labels.items():
        if name == DEAD_LETTER_QUEUE:
            hint, if_empty = DEAD_LETTER_QUEUE_HELP, "None"
        elif name == MAX_RECEIVES_OPTION:
            hint, if_empty = MAX_RECEIVES_HELP, f"Default: {DEFAULT_MAX_RECEIVES}"
        elif (setting := OPTIONS[name].setting).applies_to(fifo=fifo):
            hint = f"{setting.description} {_EXAMPLES.get(setting.type.notation, '')}".strip()
            default = setting.default or setting.implied.removeprefix("0")
            if_empty = f"Default: {OPTIONS[name].format(default)}" if default else "Not set"
        else:
            continue
        yield {"name": name, "label": label, "hint": hint, "if_empty": if_empty}


def _wanted(queue: str, changes: Mapping[str, str], current: Mapping[str, str]) -> QueueSettings:
    """Check each field alone first, so that an error can mark it."""
    changes = {name: text.strip() for name, text in changes.items()}
    target = changes.pop(DEAD_LETTER_QUEUE, None)
    receives = None
    if (text := changes.pop(MAX_RECEIVES_OPTION, None)) is not None:
        receives = parsed(MAX_RECEIVES_OPTION, RECEIVE_COUNT, text)
        if receives is None and target is None and "RedrivePolicy" in current:
            receives = DEFAULT_MAX_RECEIVES
    attributes: dict[str, str] = {}
    for name, text in changes.items():
        attributes |= _attribute(name, text)
    wanted = QueueSettings(attributes, {}, OFF if target == "" else target, receives)
    wanted = wanted.with_current_policy(current)
    if receives and not wanted.target:
        raise BadField(MAX_RECEIVES_OPTION, "This needs a dead-letter queue.")
    with about(DEAD_LETTER_QUEUE):
        check(queue, wanted._replace(attributes={}))
    check(queue, wanted, current)
    return wanted


def _attribute(name: str, text: str) -> dict[str, str]:
    if (option := OPTIONS.get(name)) is None:
        raise rowq.InvalidRequest(f"There is no setting {name!r}.")
    value = parsed(name, option, text) or option.setting.default
    if text == OFF and option.setting.default and option.setting.type.notation != "flag":
        raise BadField(name, "This cannot be turned off. Leave it empty for the default.")
    try:
        option.setting.type.normalise(value)
    except ValueError as error:
        bounds = re.search(r"from (\d+) to (\d+)", str(error))
        if bounds and option.setting.type.notation == "duration":
            low, high = map(option.format, bounds.groups())
            raise BadField(name, f"Must be from {low} to {high}.") from None
        raise BadField(name, str(error)) from None
    return {option.attribute: value}


def _consequences(
    queue: rowq.Queue, current: Mapping[str, str], wanted: QueueSettings
) -> Iterator[str]:
    changes = wanted.attributes
    if retention := shortened_to(RETENTION, current, changes):
        lost = _older_than(queue, timedelta(seconds=int(changes[RETENTION])))
        yield f"Any message older than {retention} will be deleted for good. {lost}"
    if idle_time := shortened_to("IdleExpirySeconds", current, changes):
        yield (
            f"The queue will be deleted, with its messages, once it has been unused for "
            f"{idle_time}. It holds {pluralise(sum(queue.counts()))} now."
        )
    if question := archive_loss_question(queue.name, current, changes):
        yield question
    if warning := group_limit_warning(queue.name, current, changes):
        yield f"{warning} You can raise the limit instead."
    if wanted.target and not _exists(queue.client.queue(wanted.target)):
        yield f"The dead-letter queue {wanted.target} does not exist, and will be created."


def _older_than(queue: rowq.Queue, age: timedelta) -> str:
    """It is an upper bound, because a dead letter or a scheduled message ages from a later time."""
    stats = queue.stats()
    total = stats.available + stats.in_flight + stats.delayed
    if stats.oldest_age < age:
        return f"None of its {pluralise(total)} is that old now."
    count = total
    if total <= MAX_EXAMINED:
        with suppress(rowq.AccessDenied):
            messages = islice(queue.peek(page_size=MAX_PEEKED), 2 * MAX_EXAMINED)
            sent = [message.sent_at for message in messages]
            # The service's clock may be ahead of this one, and the oldest age tells by how much.
            now = datetime.now(UTC)
            now = max(now, min(sent, default=now) + stats.oldest_age)
            count = sum(each <= now - age for each in sent)
    return f"Up to {count:,} of its {pluralise(total)} will go at once."


def _exists(queue: rowq.Queue) -> bool:
    try:
        return bool(queue.url())
    except rowq.QueueNotFound:
        return False
