"""A queue's settings, named and written as on the command line."""

from collections.abc import Mapping

import click

import rowq
from rowq.engine import sibling_arn
from rowq_cli import settings
from rowq_cli.console.calls.call import Call, QueueCall
from rowq_cli.settings import OFF, SETTINGS, dead_letter_policy
from rowq_cli.times import spelled

_TARGET, _RECEIVES = "dead-letter-queue", "max-receives"
_RETENTION = SETTINGS["retention"].attribute
_FIFO_ONLY = {"content-deduplication"}
_STANDARD_ONLY = {"max-delay", "priority-levels", "starvation"}


class NeedsConfirming(rowq.RowqError):
    """The text is a question for the user."""


class Settings(QueueCall):
    def on(self, queue: rowq.Queue) -> object:
        found = queue.attributes()
        policy = dead_letter_policy(found)
        left_out = _STANDARD_ONLY if queue.is_fifo else _FIFO_ONLY
        fields = [
            (_TARGET, policy and policy.target, "Where a message goes that keeps failing."),
            (_RECEIVES, policy and str(policy.max_receives), "Deliveries before it goes there."),
            *(
                (name, (value := found.get(each.attribute)) and each.shown(value), each.meaning)
                for name, each in SETTINGS.items()
                if name not in left_out
            ),
        ]
        return {
            "fields": [{"name": n, "value": value or "", "meaning": m} for n, value, m in fields],
            "url": queue.url(),
            "arn": found["QueueArn"],
            "created_ms": int(found["CreatedTimestamp"]) * 1000,
            "tags": queue.tags(),
        }


class Configure(QueueCall):
    # Only what was edited. An empty value turns a setting off.
    changes: dict[str, str]
    confirmed: bool = False

    def on(self, queue: rowq.Queue) -> None:
        current = queue.attributes("QueueArn", "RedrivePolicy", _RETENTION)
        attributes = self._redrive_policy(current)
        for name, text in self.changes.items():
            if name not in (_TARGET, _RECEIVES):
                attributes |= _attribute(name, text)
        try:
            settings.check(queue.name, settings.Wanted(attributes, {}))
        except ValueError as error:
            raise rowq.InvalidRequest(str(error)) from None
        retention = attributes.get(_RETENTION)
        if retention and int(retention) < int(current[_RETENTION]) and not self.confirmed:
            age = spelled(int(retention), units=4)
            raise NeedsConfirming(f"Any message older than {age} will be dropped for good.")
        queue.configure(**attributes)

    def _redrive_policy(self, current: Mapping[str, str]) -> dict[str, str]:
        if not self.changes.keys() & {_TARGET, _RECEIVES}:
            return {}
        policy = dead_letter_policy(current)
        target = self.changes.get(_TARGET, policy.target if policy else "")
        receives = self.changes.get(_RECEIVES, str(policy.max_receives) if policy else "")
        if target in ("", OFF):
            if self.changes.get(_RECEIVES):
                raise rowq.InvalidRequest(f"{_RECEIVES} needs a {_TARGET}.")
            return {"RedrivePolicy": ""}
        try:
            most = click.IntRange(1)(receives or None)
        except click.BadParameter:
            raise rowq.InvalidRequest(f"{_RECEIVES}: {receives!r} is not a count.") from None
        return settings.redrive_policy(sibling_arn(current["QueueArn"], target), most)


def _attribute(name: str, text: str) -> dict[str, str]:
    if name not in SETTINGS:
        raise rowq.InvalidRequest(f"There is no setting {name!r}.")
    try:
        return {SETTINGS[name].attribute: settings.attribute_text(name, text or OFF)}
    except click.BadParameter as error:
        raise rowq.InvalidRequest(f"{name}: {error.message}") from None


CALLS: list[type[Call]] = [Settings, Configure]
