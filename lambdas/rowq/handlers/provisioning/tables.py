"""Tables that the stack did not create. A restored one has no stream, expiry or protection."""

import asyncio
from typing import Final

from rowq.handlers.provisioning import Change, Refused, Settings
from rowq.handlers.runtime import session
from rowq.store.items import EXPIRES, PARTITION, SORT, Table

dynamodb = session.client("dynamodb")

BOTH_IMAGES: Final = "NEW_AND_OLD_IMAGES"


def identity(settings: Settings) -> str:
    return str(settings[Table.VISIBILITY])


async def apply(settings: Settings, change: Change) -> dict[str, str]:
    # All are checked before any is changed.
    await asyncio.gather(*(asyncio.to_thread(_check, settings[each]) for each in Table))
    await asyncio.gather(*(asyncio.to_thread(_protect, settings[each]) for each in Table))
    # A template of release 0.1.0 names no streams.
    streams = settings.get("streams", {Table.VISIBILITY: "StreamArn"})
    return {
        attribute: await asyncio.to_thread(_stream_of, settings[kind])
        for kind, attribute in streams.items()
    }


async def remove(settings: Settings) -> None:
    """The tables stay as they are."""


def _check(name: str) -> None:
    try:
        table = dynamodb.describe_table(TableName=name)["Table"]
    except dynamodb.exceptions.ResourceNotFoundException:
        raise Refused(f"The table {name} does not exist.") from None
    if [key["AttributeName"] for key in table["KeySchema"]] != [PARTITION, SORT]:
        raise Refused(f"The keys of the table {name} are not rowq's.")
    if table["TableStatus"] == "CREATING":
        raise Refused(f"The table {name} is still being restored.")


def _protect(name: str) -> None:
    expiry = dynamodb.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
    if expiry["TimeToLiveStatus"] == "DISABLED":
        dynamodb.update_time_to_live(
            TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": EXPIRES}
        )
    dynamodb.update_continuous_backups(
        TableName=name, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
    )
    if not dynamodb.describe_table(TableName=name)["Table"].get("DeletionProtectionEnabled"):
        dynamodb.update_table(TableName=name, DeletionProtectionEnabled=True)
        _wait_for(name)


def _stream_of(name: str) -> str:
    stream = dynamodb.describe_table(TableName=name)["Table"].get("StreamSpecification")
    if not (stream and stream["StreamEnabled"]):
        dynamodb.update_table(
            TableName=name,
            StreamSpecification={"StreamEnabled": True, "StreamViewType": BOTH_IMAGES},
        )
        _wait_for(name)
    elif stream["StreamViewType"] != BOTH_IMAGES:
        raise Refused(f"The stream of the table {name} must have the view {BOTH_IMAGES}.")
    return dynamodb.describe_table(TableName=name)["Table"]["LatestStreamArn"]


def _wait_for(name: str) -> None:
    waiter = dynamodb.get_waiter("table_exists")
    waiter.wait(TableName=name, WaiterConfig={"Delay": 2, "MaxAttempts": 60})
