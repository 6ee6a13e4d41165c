"""The function that runs the background jobs, and its schedule."""

from aws_cdk import Duration
from aws_cdk import aws_events as events
from aws_cdk.aws_events_targets import LambdaFunction
from constructs import Construct

from rowq.store.items import Table
from rowq_cdk.service.handler import Handler, Telemetry
from rowq_cdk.service.storage import Storage


class Tick(Construct):
    """`function` may use the storage. Other constructs grant what their own jobs need."""

    def __init__(
        self, scope: Construct, construct_id: str, *, storage: Storage, telemetry: Telemetry
    ) -> None:
        super().__init__(scope, construct_id)
        self.function = Handler(
            self,
            "Handler",
            module="tick",
            description="rowq: runs the background jobs each minute",
            timeout=Duration.seconds(59),
            storage=storage,
            telemetry=telemetry,
        ).function
        storage.grant_serving(self.function)
        # Only this function may delete objects, because erasure runs here.
        storage.grant_bodies(self.function, ["DeleteObject"])
        storage.grant_payloads(self.function, ["DeleteObject"])
        # A scan names no partition, so the queues table, with its keys and grants, is left out.
        scanned = [each for each in Table if each is not Table.QUEUES]
        storage.grant_tables(self.function, tables=scanned, actions=["Scan"])
        # A failed tick is not retried, because the next one does the same work.
        self.function.configure_async_invoke(retry_attempts=0, max_event_age=Duration.minutes(1))
        events.Rule(
            self,
            "Schedule",
            schedule=events.Schedule.rate(Duration.minutes(1)),
            targets=[LambdaFunction(self.function)],
        )
