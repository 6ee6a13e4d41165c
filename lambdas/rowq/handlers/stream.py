"""The function that keeps message counts, from the visibility and messages tables' streams."""

import logging
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.engine import Change
from rowq.handlers.shared.runtime import engine, loop
from rowq.store.dynamodb import item_from_wire
from rowq.store.items import PARTITION, SORT, Key, Table
from rowq.store.resources import Resources
from rowq.telemetry.logs import log_invocation

log = logging.getLogger(__name__)

_MESSAGES_STREAM = f":table/{Resources.from_environment().tables[Table.MESSAGES]}/stream/"


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    changes = [
        _change(record["dynamodb"], record.get("eventSourceARN", "")) for record in event["Records"]
    ]
    loop.run_until_complete(engine.count_changes(changes))
    log.info("Counted", extra={"changes": len(changes)})


def _change(record: dict[str, Any], stream_arn: str) -> Change:
    keys, before, after = record["Keys"], record.get("OldImage"), record.get("NewImage")
    place = keys[PARTITION]["S"], keys[SORT]["S"]
    return Change(
        Key(Table.MESSAGES if _MESSAGES_STREAM in stream_arn else Table.VISIBILITY, *place),
        item_from_wire(before) if before else None,
        item_from_wire(after) if after else None,
    )
