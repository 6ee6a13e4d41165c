"""The function that starts pumps when the visibility table's stream shows a write."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from rowq.handlers.shared.pump_starter import starter
from rowq.handlers.shared.runtime import loop
from rowq.store.items import PARTITION
from rowq.telemetry.logs import log_invocation


@log_invocation
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    partitions = [record["dynamodb"]["Keys"][PARTITION]["S"] for record in event["Records"]]
    loop.run_until_complete(starter.start_for_partitions(partitions))
