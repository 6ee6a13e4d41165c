"""`Custom::RowqTables`: stops a deployment from switching a service to other storage by accident.

It also prepares existing tables, because a table that was restored from a backup has no stream,
time to live or deletion protection.
"""

import asyncio
from typing import Final

from rowq.handlers.provisioning import Change, InvalidResource, Settings
from rowq.handlers.provisioning.stacks import Stacks
from rowq.handlers.shared.runtime import session
from rowq.store.items import EXPIRES, PARTITION, SORT, Table

dynamodb = session.client("dynamodb")
stacks = Stacks(session)

BOTH_IMAGES: Final = "NEW_AND_OLD_IMAGES"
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
    if settings.get("owns_tables"):
        # Rejecting a switch turns deletion protection off. If the switch is then confirmed without
        # a rollback, protection has to be turned on again.
        if settings.get("is_protected"):
            await _set_protections([settings[each] for each in Table], True)
        return {}
    # All are checked before any is changed.
    await asyncio.gather(*(asyncio.to_thread(_check, settings[each]) for each in Table))
    await asyncio.gather(*(asyncio.to_thread(_enable_safeguards, settings[each]) for each in Table))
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
    if await stacks.is_rolling_back(change.stack_id):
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
    if change.previous is None:
        # This resource is new, but the service may have been renamed or be an older release.
        exports = await stacks.exports(change.stack_id)
        outputs = {
            name.rpartition(":")[2]: value
            for name, value in exports.items()
            if name.startswith("rowq:")
        }
        return {part: outputs[output] for part, output in PARTS.items() if output in outputs}
    return change.previous


async def _unprotect(names: list[str], change: Change, *, during: str) -> None:
    """Let the rollback delete tables that the deployment has only just created."""
    if await stacks.status(change.stack_id) == during:
        await _set_protections(names, False)


async def _set_protections(names: list[str], enabled: bool) -> None:
    await asyncio.gather(*(asyncio.to_thread(_set_protection, each, enabled) for each in names))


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
        dynamodb.update_table(TableName=name, DeletionProtectionEnabled=enabled)
        _wait_for(name)


def _ensure_stream(name: str) -> str:
    stream = dynamodb.describe_table(TableName=name)["Table"].get("StreamSpecification")
    if not (stream and stream["StreamEnabled"]):
        dynamodb.update_table(
            TableName=name,
            StreamSpecification={"StreamEnabled": True, "StreamViewType": BOTH_IMAGES},
        )
        _wait_for(name)
    elif stream["StreamViewType"] != BOTH_IMAGES:
        raise InvalidResource(f"The stream of the table {name} must have the view {BOTH_IMAGES}.")
    return dynamodb.describe_table(TableName=name)["Table"]["LatestStreamArn"]


def _wait_for(name: str) -> None:
    waiter = dynamodb.get_waiter("table_exists")
    waiter.wait(TableName=name, WaiterConfig={"Delay": 2, "MaxAttempts": 60})
