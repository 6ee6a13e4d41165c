"""A queue's settings, named and written as on the command line."""

import click

import rowq
from rowq.engine import DEFAULT_MAX_RECEIVES, RETENTION
from rowq_cli.console.calls.call import QueueCall
from rowq_cli.setting_options import (
    DEAD_LETTER_QUEUE,
    DEAD_LETTER_QUEUE_HELP,
    MAX_RECEIVES_HELP,
    MAX_RECEIVES_OPTION,
    OFF,
    OPTIONS,
)
from rowq_cli.settings import QueueSettings, as_written, check, shortened_to


class NeedsConfirming(rowq.RowqError):
    """The page shows this error's message in a dialog, and repeats the call if the user agrees."""


class Settings(QueueCall):
    def on(self, queue: rowq.Queue) -> object:
        found = queue.attributes()
        written = as_written(found)
        meanings = {
            DEAD_LETTER_QUEUE: DEAD_LETTER_QUEUE_HELP,
            MAX_RECEIVES_OPTION: MAX_RECEIVES_HELP,
        }
        for name, option in OPTIONS.items():
            if option.setting.applies_to(fifo=queue.is_fifo):
                meanings[name] = option.setting.description
        return {
            "fields": [
                {"name": name, "value": written.get(name, ""), "meaning": meaning}
                for name, meaning in meanings.items()
            ],
            "url": queue.url(),
            "arn": found["QueueArn"],
            "created_ms": int(found["CreatedTimestamp"]) * 1000,
            "tags": queue.tags(),
        }


class Configure(QueueCall):
    # Only the fields that were edited. An empty value turns a setting off.
    changes: dict[str, str]
    confirmed: bool = False

    def on(self, queue: rowq.Queue) -> None:
        current = queue.attributes("QueueArn", "RedrivePolicy", RETENTION)
        changes = dict(self.changes)
        target, receives = (
            changes.pop(DEAD_LETTER_QUEUE, None),
            changes.pop(MAX_RECEIVES_OPTION, None),
        )
        attributes = dict(_attribute(name, text) for name, text in changes.items())
        if receives and target in ("", OFF):
            raise rowq.InvalidRequest(f"{MAX_RECEIVES_OPTION} needs a {DEAD_LETTER_QUEUE}.")
        wanted = QueueSettings(attributes, {}, OFF if target == "" else target, _count(receives))
        wanted = wanted.with_current_policy(current)
        check(queue.name, wanted)
        if (age := shortened_to(RETENTION, current, attributes)) and not self.confirmed:
            raise NeedsConfirming(f"Any message older than {age} will be dropped for good.")
        queue.configure(**attributes, **wanted.redrive_policy(current["QueueArn"]))


def _count(receives: str | None) -> int | None:
    try:
        return click.IntRange(1)(DEFAULT_MAX_RECEIVES if receives == "" else receives)
    except click.BadParameter:
        raise rowq.InvalidRequest(f"{MAX_RECEIVES_OPTION}: {receives!r} is not a count.") from None


def _attribute(name: str, text: str) -> tuple[str, str]:
    if name not in OPTIONS:
        raise rowq.InvalidRequest(f"There is no setting {name!r}.")
    try:
        return OPTIONS[name].attribute, OPTIONS[name](text or OFF)
    except click.BadParameter as error:
        raise rowq.InvalidRequest(f"{name}: {error.message}") from None
