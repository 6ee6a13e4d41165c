"""A queue's settings, named and written as on the command line."""

from collections.abc import Mapping

import click

import rowq
from rowq.engine import RETENTION, sibling_arn
from rowq_cli import settings
from rowq_cli.console.calls.call import Call, QueueCall
from rowq_cli.setting_options import (
    DEAD_LETTER_QUEUE,
    DEAD_LETTER_QUEUE_HELP,
    MAX_RECEIVES_HELP,
    MAX_RECEIVES_OPTION,
    OFF,
    OPTIONS,
)
from rowq_cli.settings import redrive_policy_in
from rowq_cli.times import format_duration


class NeedsConfirming(rowq.RowqError):
    """The page shows this error's message in a dialog, and repeats the call if the user agrees."""


class Settings(QueueCall):
    def on(self, queue: rowq.Queue) -> object:
        found = queue.attributes()
        policy = redrive_policy_in(found)
        fields = [
            (DEAD_LETTER_QUEUE, policy and policy.target, DEAD_LETTER_QUEUE_HELP),
            (MAX_RECEIVES_OPTION, policy and str(policy.max_receives), MAX_RECEIVES_HELP),
        ]
        for name, option in OPTIONS.items():
            if option.setting.applies_to(fifo=queue.is_fifo):
                value = found.get(option.attribute)
                fields.append((name, value and option.format(value), option.setting.description))
        return {
            "fields": [{"name": n, "value": value or "", "meaning": m} for n, value, m in fields],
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
        attributes = self._redrive_policy(current)
        for name, text in self.changes.items():
            if name not in (DEAD_LETTER_QUEUE, MAX_RECEIVES_OPTION):
                attributes |= _attribute(name, text)
        try:
            settings.check(queue.name, settings.QueueSettings(attributes, {}))
        except ValueError as error:
            raise rowq.InvalidRequest(str(error)) from None
        retention = attributes.get(RETENTION)
        if retention and int(retention) < int(current[RETENTION]) and not self.confirmed:
            age = format_duration(int(retention), units=4)
            raise NeedsConfirming(f"Any message older than {age} will be dropped for good.")
        queue.configure(**attributes)

    def _redrive_policy(self, current: Mapping[str, str]) -> dict[str, str]:
        if not self.changes.keys() & {DEAD_LETTER_QUEUE, MAX_RECEIVES_OPTION}:
            return {}
        policy = redrive_policy_in(current)
        target = self.changes.get(DEAD_LETTER_QUEUE, policy.target if policy else "")
        receives = self.changes.get(MAX_RECEIVES_OPTION, str(policy.max_receives) if policy else "")
        if target in ("", OFF):
            if self.changes.get(MAX_RECEIVES_OPTION):
                raise rowq.InvalidRequest(f"{MAX_RECEIVES_OPTION} needs a {DEAD_LETTER_QUEUE}.")
            return {"RedrivePolicy": ""}
        try:
            max_receives = click.IntRange(1)(receives or None)
        except click.BadParameter:
            raise rowq.InvalidRequest(
                f"{MAX_RECEIVES_OPTION}: {receives!r} is not a count."
            ) from None
        return settings.redrive_policy_attribute(
            sibling_arn(current["QueueArn"], target), max_receives
        )


def _attribute(name: str, text: str) -> dict[str, str]:
    if name not in OPTIONS:
        raise rowq.InvalidRequest(f"There is no setting {name!r}.")
    try:
        return {OPTIONS[name].attribute: OPTIONS[name].parse(text or OFF)}
    except click.BadParameter as error:
        raise rowq.InvalidRequest(f"{name}: {error.message}") from None


CALLS: list[type[Call]] = [Settings, Configure]
