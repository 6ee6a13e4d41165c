"""The function that runs the background jobs, and its schedule."""

from aws_cdk import Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_events_targets import LambdaFunction
from constructs import Construct

from rowq.store.items import Table
from rowq_cdk.service.base_storage import BODIES, PAYLOADS
from rowq_cdk.service.functions import Functions


def add_tick(scope: Construct, functions: Functions) -> lambda_.Function:
    """The function may use the storage. Other parts grant what their own jobs need."""
    storage = functions.storage
    function = functions.create(
        scope,
        "Handler",
        module="tick",
        description="rowq: runs the background jobs each minute",
        # The cron job waits for occurrences until the next tick has begun, and then finishes.
        timeout=Duration.seconds(72),
    )
    storage.grant_serving(function)
    # Only this function may delete objects, because erasure runs here.
    storage.grant_objects(function, ["DeleteObject"], BODIES)
    storage.grant_objects(function, ["DeleteObject"], PAYLOADS)
    # A scan names no partition, so the queues table, with its keys and grants, is left out.
    scanned = [each for each in Table if each is not Table.QUEUES]
    storage.grant_tables(function, tables=scanned, actions=["Scan"])
    # A failed tick is not retried, because the next one does the same work.
    function.configure_async_invoke(retry_attempts=0, max_event_age=Duration.minutes(1))
    events.Rule(
        scope,
        "Schedule",
        schedule=events.Schedule.rate(Duration.minutes(1)),
        targets=[LambdaFunction(function)],
    )
    return function
