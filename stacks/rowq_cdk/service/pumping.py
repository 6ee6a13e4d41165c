"""The functions for push consumers: the pump, and the stream trigger that starts it."""

from aws_cdk import Duration
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_lambda_event_sources import DynamoEventSource
from constructs import Construct

from rowq.pump.concurrency import LEASES_PREFIX
from rowq.pump.settings import MAX_TIMEOUT_S
from rowq.store.items import Table
from rowq_cdk.service.base_storage import PAYLOADS
from rowq_cdk.service.functions import Functions
from rowq_cdk.service.permissions import allow


class Pumping(Construct):
    """The pump's role allows no invocation. Each consumer's own resource policy admits it."""

    def __init__(self, scope: Construct, construct_id: str, *, functions: Functions) -> None:
        super().__init__(scope, construct_id)
        storage = functions.storage
        self.pump = functions.create(
            self,
            "Pump",
            module="pump",
            description="rowq: feeds a consumer's function from its queue",
            timeout=Duration.seconds(MAX_TIMEOUT_S),
        )
        storage.grant_serving(self.pump)
        functions.grant_root_secret(self.pump)
        # A webhook is given a link to a large payload, which carries the pump's permissions.
        storage.grant_objects(
            self.pump, ["GetObject", "GetObjectTagging", "PutObjectTagging"], PAYLOADS
        )
        # By the time of a late start, its concurrency lease has expired and another pump has begun.
        self.pump.configure_async_invoke(retry_attempts=0, max_event_age=Duration.minutes(1))
        assert self.pump.role
        self.role_arn = self.pump.role.role_arn

        # Changing the construct id would replace the deployed function.
        self.stream_trigger = functions.create(
            self,
            "Doorbell",
            module="stream_trigger",
            description="rowq: starts pumps from the visibility table's stream",
            timeout=Duration.seconds(15),
        )
        storage.grant_reading(self.stream_trigger, tables=[Table.QUEUES])
        storage.grant_tables(self.stream_trigger, tables=[Table.VISIBILITY], actions=["Query"])
        storage.grant_tables(
            self.stream_trigger,
            tables=[Table.QUEUES],
            actions=["UpdateItem"],
            only=[f"{LEASES_PREFIX}*"],
        )
        # No pump is started while a rate limit allows nothing.
        storage.grant_tables(
            self.stream_trigger, tables=[Table.DEDUP], actions=["GetItem"], only=["*#limits#rate"]
        )
        self.stream_trigger.add_event_source(
            DynamoEventSource(
                storage.tables[Table.VISIBILITY],
                # An old record is of no use, and the tick covers any that is missed.
                starting_position=lambda_.StartingPosition.LATEST,
                max_record_age=Duration.minutes(1),
                retry_attempts=1,
                batch_size=10_000,
                filters=[lambda_.FilterCriteria.filter({"eventName": ["INSERT", "MODIFY"]})],
            )
        )
        self.grant_start(self.stream_trigger)

    def grant_start(self, starter: lambda_.Function) -> None:
        starter.add_environment("ROWQ_PUMP_FUNCTION", self.pump.function_name)
        allow(starter, ["lambda:InvokeFunction"], self.pump.function_arn)
