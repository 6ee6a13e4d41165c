"""A queue. Only the attributes and tags that its template sets, or last set, are touched."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from rowq.access.encryption import Encryption
from rowq.access.policies import parse
from rowq.engine.attributes import IMPLIED, KMS_KEY, SETTINGS, normalised
from rowq.engine.errors import QueueDoesNotExist
from rowq.engine.redrive_policies import RedrivePolicy
from rowq.handlers.provisioning import Change, Refused, Settings
from rowq.handlers.runtime import engine, session

encryption = Encryption(os.environ.get("ROWQ_ENCRYPTION_KEY", ""), session)


def identity(settings: Settings) -> str:
    return str(settings["name"])


async def apply(settings: Settings, change: Change) -> None:
    name, attributes, tags = settings["name"], _attributes(settings), settings["tags"]
    previous = change.previous
    parse(attributes.get("Policy", ""))
    redrive = normalised(attributes, fifo=name.endswith(".fifo")).get("RedrivePolicy")
    if redrive and RedrivePolicy.parse(redrive).target == name:
        raise Refused(f"The queue {name} cannot be its own dead-letter queue.")
    if KMS_KEY in attributes:
        await encryption.check(attributes[KMS_KEY])
    dropped = {each: _unset(each) for each in previous["attributes"]} if previous else {}
    try:
        await engine.set_attributes(name, dropped | attributes)
    except QueueDoesNotExist:
        await engine.create_queue(name, attributes, tags)
        return
    if previous:
        await engine.untag(name, previous["tags"].keys() - tags.keys())
    await engine.tag(name, tags)


async def remove(settings: Settings) -> None:
    if not settings["retain"]:
        with suppress(QueueDoesNotExist):
            await engine.delete_queue(settings["name"])


def _attributes(settings: Settings) -> dict[str, str]:
    given: Mapping[str, object] = settings["attributes"]
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in given.items()
    }


def _unset(name: str) -> str:
    """The value that leaves an attribute as a new queue has it."""
    return "" if name in IMPLIED else SETTINGS[name].default or SETTINGS[name].implied
