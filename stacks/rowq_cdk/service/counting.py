"""The function that keeps counts of long queues, from the tables' streams."""

from aws_cdk import Duration
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_lambda_event_sources import DynamoEventSource
from constructs import Construct

from rowq.store.items import SORT, Table
from rowq_cdk.service.functions import Functions


def add_counting(scope: Construct, functions: Functions) -> lambda_.Function:
    storage = functions.storage
    function = functions.create(
        scope,
        "Handler",
        module="stream",
        description="rowq: counts messages from the tables' streams",
        timeout=Duration.minutes(1),
    )
    storage.grant_writing(function, tables=[Table.QUEUES], actions=["UpdateItem"])
    storage.grant_requesting_cleanup(function)
    # The head item of a FIFO group shows which messages the group gained and lost.
    heads = lambda_.FilterCriteria.filter(
        {"dynamodb": {"Keys": {SORT: {"S": lambda_.FilterRule.is_equal("head")}}}}
    )
    for table, filters in ((Table.VISIBILITY, None), (Table.MESSAGES, [heads])):
        function.add_event_source(
            DynamoEventSource(
                storage.tables[table],
                filters=filters,
                # An earlier deployment has counted what an existing table's stream still holds.
                starting_position=lambda_.StartingPosition.LATEST
                if storage.existing
                else lambda_.StartingPosition.TRIM_HORIZON,
                # The counters are written once a batch, so large batches make counting cheap.
                batch_size=10_000,
                max_batching_window=Duration.seconds(5),
                # A batch that keeps failing would block its shard for a day. Dropping it makes
                # the counts less accurate, but never loses a message.
                retry_attempts=5,
            )
        )
    return function
