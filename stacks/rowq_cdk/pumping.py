"""The service's side of push consumers: the pump, and the doorbell that starts it."""

from aws_cdk import Duration
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_lambda_event_sources import DynamoEventSource
from constructs import Construct

from rowq.pump.consumers import BELL
from rowq.pump.settings import MAX_TIMEOUT_S
from rowq.pump.shares import PUMPS
from rowq.store.items import Table
from rowq_cdk.handler import Handler, Telemetry
from rowq_cdk.storage import Storage


class Pumping(Construct):
    """The pump's role may invoke nothing. Each consumer's function lets it in by its own policy."""

    def __init__(
        self, scope: Construct, construct_id: str, *, storage: Storage, telemetry: Telemetry
    ) -> None:
        super().__init__(scope, construct_id)
        self._storage = storage
        self.pump = Handler(
            self,
            "Pump",
            module="pump",
            description="rowq: feeds a consumer's function from its queue",
            timeout=Duration.seconds(MAX_TIMEOUT_S),
            storage=storage,
            telemetry=telemetry,
        ).function
        storage.grant_serving(self.pump)
        # A start that comes late has lost its share, and another has been made.
        self.pump.configure_async_invoke(retry_attempts=0, max_event_age=Duration.minutes(1))
        assert self.pump.role
        self.role_arn = self.pump.role.role_arn

        self.doorbell = Handler(
            self,
            "Doorbell",
            module="doorbell",
            description="rowq: starts pumps from the visibility table's stream",
            timeout=Duration.seconds(15),
            storage=storage,
            telemetry=telemetry,
        ).function
        storage.grant_reading(self.doorbell, tables=[Table.QUEUES])
        storage.grant_tables(self.doorbell, tables=[Table.VISIBILITY], actions=["Query"])
        storage.grant_tables(
            self.doorbell, tables=[Table.QUEUES], actions=["UpdateItem"], only=[f"{PUMPS}*"]
        )
        self.doorbell.add_event_source(
            DynamoEventSource(
                storage.tables[Table.VISIBILITY],
                # An old ring is of no use, and the tick covers any that is missed.
                starting_position=lambda_.StartingPosition.LATEST,
                max_record_age=Duration.minutes(1),
                retry_attempts=1,
                batch_size=10_000,
                filters=[lambda_.FilterCriteria.filter({"eventName": ["INSERT", "MODIFY"]})],
            )
        )
        self.let_start(self.doorbell)

    def let_start(self, starter: lambda_.Function) -> None:
        starter.add_environment("ROWQ_PUMP_FUNCTION", self.pump.function_name)
        iam.Grant.add_to_principal(
            grantee=starter,
            actions=["lambda:InvokeFunction"],
            resource_arns=[self.pump.function_arn],
        )

    def let_ring(self, grantee: iam.IGrantable) -> None:
        self._storage.grant_tables(
            grantee, tables=[Table.VISIBILITY], actions=["PutItem"], only=[f"*{BELL}"]
        )
