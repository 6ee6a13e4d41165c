"""The function on the visibility table's stream."""

import logging
from typing import Any

from rowq.engine import Change
from rowq.handlers.context import Context
from rowq.handlers.runtime import engine, loop
from rowq.store.dynamodb import item_from_wire
from rowq.store.items import PARTITION, SORT, Key, Table

log = logging.getLogger(__name__)


def handler(event: dict[str, Any], context: Context) -> None:
    changes = [_change(record["dynamodb"]) for record in event["Records"]]
    loop.run_until_complete(engine.count(changes))
    log.info("Counted", extra={"changes": len(changes)})


def _change(record: dict[str, Any]) -> Change:
    keys, before, after = record["Keys"], record.get("OldImage"), record.get("NewImage")
    return Change(
        Key(Table.VISIBILITY, keys[PARTITION]["S"], keys[SORT]["S"]),
        item_from_wire(before) if before else None,
        item_from_wire(after) if after else None,
    )
