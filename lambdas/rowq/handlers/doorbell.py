"""The function that starts pumps, from the visibility table's stream."""

from typing import Any

from rowq.handlers.chores.pumps import doorbell
from rowq.handlers.context import Context
from rowq.handlers.runtime import loop
from rowq.store.items import PARTITION


def handler(event: dict[str, Any], context: Context) -> None:
    partitions = [record["dynamodb"]["Keys"][PARTITION]["S"] for record in event["Records"]]
    loop.run_until_complete(doorbell.answer(partitions))
