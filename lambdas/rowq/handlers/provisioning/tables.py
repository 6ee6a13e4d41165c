"""`Custom::RowqTables`: stops a deployment from switching a service to other storage by accident.

It also prepares existing tables, because a table that was restored from a backup has no stream,
time to live or deletion protection.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from rowq.handlers.provisioning import Change, InvalidResource, Settings
from rowq.handlers.provisioning.stacks import is_rolling_back, stack_outputs, stack_status
from rowq.handlers.shared.runtime import session
from rowq.store.items import EXPIRES, PARTITION, SORT, Table

dynamodb = session.client("dynamodb")

BOTH_IMAGES = "NEW_AND_OLD_IMAGES"
# Maps the setting that names each part of the storage to the stack output that names it.
PARTS = {
    **{kind.value: f"{kind.title()}Table" for kind in Table},
    "bucket": "Bucket",
    "extended_client_bucket": "ExtendedClientBucket",
    "key_root": "KeyRootSecret",
}


def identity(settings: Settings) -> str:
    return str(settings[Table.VISIBILITY])


async def apply(settings: Settings, change: Change) -> dict[str, str]:
    await _reject_storage_switch(settings, change)
    names = [settings[each] for each in Table]
    if settings.get("owns_tables"):
        # Rejecting a switch turns deletion protection off. If the switch is then confirmed without
        # a rollback, protection has to be turned on again.
        if settings.get("is_protected"):
            await _for_each(names, _set_protection, True)
        return {}
    # All are checked before any is changed.
    await _for_each(names, _check)
    await _for_each(names, _enable_safeguards)
    # A template of release 0.1.0 names no streams.
    streams = settings.get("streams", {Table.VISIBILITY: "StreamArn"})
    return {
        attribute: await asyncio.to_thread(_ensure_stream, settings[kind])
        for kind, attribute in streams.items()
    }


async def remove(settings: Settings, change: Change) -> None:
    """The tables stay as they are, unless the stack's first deployment has failed."""
    if settings.get("owns_tables"):
        await _unprotect([settings[each] for each in Table], change, during="ROLLBACK_IN_PROGRESS")


async def _reject_storage_switch(settings: Settings, change: Change) -> None:
    if change.previous and change.is_in_place and identity(change.previous) != identity(settings):
        # This is the rollback of a switch that was rejected.
        return
    in_use = await _storage_in_use(change)
    abandoned = {
        part: in_use[part]
        for part in PARTS
        if part in in_use and part in settings and in_use[part] != settings[part]
    }
    if not abandoned or settings.get("replace_storage") in abandoned.values():
        return
    if await is_rolling_back(change.stack_id):
        return
    if settings.get("owns_tables"):
        new = [settings[each] for each in Table if each in abandoned]
        await _unprotect(new, change, during="UPDATE_IN_PROGRESS")
    part, name = next(iter(abandoned.items()))
    raise InvalidResource(
        f"This deployment would switch the service from {name} to {settings[part]}, and leave "
        "behind what is stored there. To keep the storage, pass it as `existing`. "
        f"To switch, set replace_storage={name} in the context or on the Service."
    )


async def _storage_in_use(change: Change) -> Settings:
    """The storage of the stack's last successful deployment, if it has had one."""
    if change.previous is not None:
        return change.previous
    # This resource is new, but the service may have been renamed or be an older release.
    outputs = await stack_outputs(change.stack_id)
    return {part: outputs[output] for part, output in PARTS.items() if output in outputs}


async def _unprotect(names: list[str], change: Change, *, during: str) -> None:
    """Let the rollback delete tables that the deployment has only just created."""
    if await stack_status(change.stack_id) == during:
        await _for_each(names, _set_protection, False)


async def _for_each(names: list[str], call: Callable[..., None], *arguments: object) -> None:
    await asyncio.gather(*(asyncio.to_thread(call, name, *arguments) for name in names))


def _check(name: str) -> None:
    try:
        table = dynamodb.describe_table(TableName=name)["Table"]
    except dynamodb.exceptions.ResourceNotFoundException:
        raise InvalidResource(f"The table {name} does not exist.") from None
    if [key["AttributeName"] for key in table["KeySchema"]] != [PARTITION, SORT]:
        raise InvalidResource(f"The keys of the table {name} are not rowq's.")
    if table["TableStatus"] == "CREATING":
        raise InvalidResource(f"The table {name} is still being restored.")


def _enable_safeguards(name: str) -> None:
    expiry = dynamodb.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
    if expiry["TimeToLiveStatus"] == "DISABLED":
        dynamodb.update_time_to_live(
            TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": EXPIRES}
        )
    dynamodb.update_continuous_backups(
        TableName=name, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
    )
    _set_protection(name, True)


def _set_protection(name: str, enabled: bool) -> None:
    table = dynamodb.describe_table(TableName=name)["Table"]
    if table.get("DeletionProtectionEnabled", False) != enabled:
        _update_table(name, DeletionProtectionEnabled=enabled)


def _ensure_stream(name: str) -> str:
    stream = dynamodb.describe_table(TableName=name)["Table"].get("StreamSpecification")
    if not (stream and stream["StreamEnabled"]):
        wanted = {"StreamEnabled": True, "StreamViewType": BOTH_IMAGES}
        _update_table(name, StreamSpecification=wanted)
    elif stream["StreamViewType"] != BOTH_IMAGES:
        raise InvalidResource(f"The stream of the table {name} must have the view {BOTH_IMAGES}.")
    return dynamodb.describe_table(TableName=name)["Table"]["LatestStreamArn"]


def _update_table(name: str, **changes: Any) -> None:
    dynamodb.update_table(TableName=name, **changes)
    waiter = dynamodb.get_waiter("table_exists")
    waiter.wait(TableName=name, WaiterConfig={"Delay": 2, "MaxAttempts": 60})
