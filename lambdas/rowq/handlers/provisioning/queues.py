"""`Custom::RowqQueue`. Only attributes and tags that the template sets, or last set, are changed.

The resource saves the settings that it last applied, and the values that its last update overwrote.
A rollback needs both: its old settings may never have been applied, and its new settings do not
include the values that were set outside the template.
"""

import asyncio
import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from rowq.access.encryption import Encryption
from rowq.access.policies import parse
from rowq.engine import (
    IMPLIED,
    KMS_KEY,
    RETENTION,
    SETTINGS,
    QueueDoesNotExist,
    RedrivePolicy,
    changed,
    normalised,
)
from rowq.handlers.provisioning import Change, InvalidResource, Settings
from rowq.handlers.provisioning.stacks import is_rolling_back
from rowq.handlers.shared.runtime import engine, session

# This must be well within the function's timeout.
EXPIRY_CHECK_S = 120
ARCHIVE = "ArchiveSeconds"

log = logging.getLogger(__name__)

encryption = Encryption(os.environ.get("ROWQ_ENCRYPTION_KEY", ""), session)


class Edit(NamedTuple):
    attributes: dict[str, str]
    # None removes a tag.
    tags: dict[str, str | None]

    def then(self, later: "Edit") -> "Edit":
        return Edit(self.attributes | later.attributes, self.tags | later.tags)


def identity(settings: Settings) -> str:
    return str(settings["name"])


async def apply(settings: Settings, change: Change) -> None:
    if change.is_in_place:
        await _update(settings, change)
        return
    await _check(settings)
    inverse = await _inverse(settings["name"], _declared(settings))
    await _edit_or_create(settings, _declared(settings), change)
    await change.save_state({"applied": settings, "adoption": inverse})


async def remove(settings: Settings, change: Change) -> None:
    adoption = change.state.get("adoption")
    with suppress(QueueDoesNotExist):
        if adoption and await is_rolling_back(change.stack_id):
            # The queue existed before the deployment that is being rolled back.
            await _apply_edit(settings, Edit(*adoption), change)
        elif not settings["retain"]:
            await engine.delete_queue(settings["name"])


async def _update(settings: Settings, change: Change) -> None:
    applied, undo = _last_applied(settings, change), change.state.get("undo")
    if undo and undo["to"] == settings:
        edit = Edit(*undo["edit"])
        if applied != settings and not await is_rolling_back(change.stack_id):
            # This is a reverted template and not a rollback, so its settings apply as usual.
            await _check(settings)
            edit = _edit_between(applied, settings).then(edit).then(_declared(settings))
        await _edit_or_create(settings, edit, change)
        await change.save_state({"applied": settings})
    elif applied != settings:
        await change.save_state({**change.state, "applied": applied})
        await _check(settings)
        edit = _edit_between(applied, settings)
        inverse = await _inverse(settings["name"], edit) or Edit({}, {})
        if undo and undo["to"] == applied:
            # An earlier attempt was partly applied, so its changes must be undone too.
            inverse = inverse.then(Edit(*undo["edit"]))
        undo = {"to": applied, "edit": inverse}
        await change.save_state({"applied": applied, "undo": undo})
        await _edit_or_create(settings, edit, change)
        await change.save_state({"applied": settings, "undo": undo})


def _last_applied(settings: Settings, change: Change) -> Settings:
    """Release 0.1.0 saved no state, so without any the request's old settings are used."""
    if applied := change.state.get("applied"):
        return dict(applied)
    # Old settings with another queue name come from a replacement that failed.
    previous = change.previous
    return previous if previous and identity(previous) == identity(settings) else settings


async def _check(settings: Settings) -> None:
    name = settings["name"]
    attributes = normalised(_attributes(settings), fifo=name.endswith(".fifo"))
    parse(attributes.get("Policy", ""))
    redrive = attributes.get("RedrivePolicy")
    if redrive and RedrivePolicy.parse(redrive).target == name:
        raise InvalidResource(f"The queue {name} cannot be its own dead-letter queue.")
    if KMS_KEY in attributes:
        await encryption.check(attributes[KMS_KEY])


def _declared(settings: Settings) -> Edit:
    return Edit(_attributes(settings), settings["tags"])


def _edit_between(applied: Settings, settings: Settings) -> Edit:
    defaults = {each: _unset(each) for each in applied["attributes"] if each in SETTINGS}
    return Edit(defaults, dict.fromkeys(applied["tags"])).then(_declared(settings))


async def _inverse(name: str, edit: Edit) -> Edit | None:
    """The edit that would undo this one. None if there is no such queue."""
    try:
        tags = await engine.tags(name)  # This also refreshes the cached record.
        queue = await engine.queue(name)
    except QueueDoesNotExist:
        return None
    old = queue.attributes
    new = changed(old, normalised(edit.attributes, fifo=queue.is_fifo))
    touched = {*edit.attributes, *(each for each in {*old, *new} if old.get(each) != new.get(each))}
    return Edit(
        {each: old.get(each) or _unset(each) for each in touched},
        {key: tags.get(key) for key in edit.tags},
    )


async def _edit_or_create(settings: Settings, edit: Edit, change: Change) -> None:
    try:
        await _apply_edit(settings, edit, change)
    except QueueDoesNotExist:
        await engine.create_queue(settings["name"], _attributes(settings), settings["tags"])


async def _apply_edit(settings: Settings, edit: Edit, change: Change) -> None:
    name, attributes = settings["name"], dict(edit.attributes)
    current = await engine.get_attributes(name, attributes.keys(), arn="")
    if not settings.get("force_retention") and (risk := await _risk_of_expiry(name, attributes)):
        if not await is_rolling_back(change.stack_id):
            raise InvalidResource(
                f"A retention period of {attributes[RETENTION]} s {risk}. Consume or export them "
                "first, or give the queue force_retention=True."
            )
        log.warning("The rollback keeps the longer retention of %s, for its messages.", name)
        del attributes[RETENTION]
    is_shorter = ARCHIVE in attributes and int(attributes[ARCHIVE] or 0) < int(
        current.get(ARCHIVE, 0)
    )
    # A rollback erases only what the queue would not have kept without the failed deployment.
    if is_shorter and not (
        settings.get("force_retention") or await is_rolling_back(change.stack_id)
    ):
        raise InvalidResource(
            f"This would erase messages from the archive of {name}. Keep its archive as it is, "
            "or give the queue force_retention=True."
        )
    # Unchanged values are left out, so that validating one again cannot fail a rollback.
    differing = {each: value for each, value in attributes.items() if value != current.get(each)}
    await engine.set_attributes(name, differing)
    await engine.untag(name, [key for key, value in edit.tags.items() if value is None])
    await engine.tag(name, {key: value for key, value in edit.tags.items() if value is not None})


async def _risk_of_expiry(name: str, attributes: Mapping[str, str]) -> str | None:
    try:
        async with asyncio.timeout(EXPIRY_CHECK_S):
            expires = await engine.would_expire(name, attributes)
    except TimeoutError:
        return f"might expire messages of the queue {name}, which holds too many to check"
    return f"would expire messages of the queue {name}" if expires else None


def _attributes(settings: Settings) -> dict[str, str]:
    given: Mapping[str, object] = settings["attributes"]
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in given.items()
    }


def _unset(name: str) -> str:
    """The value that resets an attribute to its default."""
    return "" if name in IMPLIED else SETTINGS[name].default or SETTINGS[name].implied
