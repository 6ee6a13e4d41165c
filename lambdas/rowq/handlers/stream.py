"""The counting function, on the streams of the visibility table and the messages table."""

import logging
from typing import Any

from rowq.engine import Change
from rowq.handlers.context import Context
from rowq.handlers.runtime import engine, loop
from rowq.store.dynamodb import item_from_wire
from rowq.store.items import PARTITION, SORT, Key, Table
from rowq.store.resources import Resources

log = logging.getLogger(__name__)

_MESSAGES_STREAM = f":table/{Resources.from_environment().tables[Table.MESSAGES]}/stream/"


def handler(event: dict[str, Any], context: Context) -> None:
    changes = [
        _change(record["dynamodb"], record.get("eventSourceARN", "")) for record in event["Records"]
    ]
    loop.run_until_complete(engine.count(changes))
    log.info("Counted", extra={"changes": len(changes)})


def _change(record: dict[str, Any], stream_arn: str) -> Change:
    keys, before, after = record["Keys"], record.get("OldImage"), record.get("NewImage")
    place = keys[PARTITION]["S"], keys[SORT]["S"]
    return Change(
        Key(Table.MESSAGES if _MESSAGES_STREAM in stream_arn else Table.VISIBILITY, *place),
        item_from_wire(before) if before else None,
        item_from_wire(after) if after else None,
    )
