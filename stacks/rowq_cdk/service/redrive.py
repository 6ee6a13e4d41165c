"""The state machine that runs move tasks, and the function that it calls for each step."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_stepfunctions as states
from aws_cdk.aws_stepfunctions_tasks import LambdaInvoke
from constructs import Construct

from rowq.jobs.move_executions import EXECUTION_MS, STEP_MS
from rowq_cdk.service.functions import Functions
from rowq_cdk.service.permissions import allow


class Redrive(Construct):
    """The function limits a task's rate itself, as Wait states would cost ten times as much."""

    def __init__(self, scope: Construct, construct_id: str, *, functions: Functions) -> None:
        super().__init__(scope, construct_id)
        self.function = functions.create(
            self,
            "Handler",
            module="redrive",
            description="rowq: moves messages out of a dead-letter queue",
            timeout=Duration.millis(STEP_MS).plus(Duration.minutes(1)),
        )
        functions.storage.grant_serving(self.function)

        advance = LambdaInvoke(
            self,
            "Advance",
            lambda_function=self.function,
            payload_response_only=True,
            retry_on_service_exceptions=False,
        )
        # The retries last about 15 minutes. Then the execution fails, and the tick fails its task.
        advance.add_retry(
            interval=Duration.seconds(2),
            backoff_rate=2,
            max_delay=Duration.minutes(2),
            max_attempts=12,
        )
        is_there_more = (
            states.Choice(self, "Is there more?")
            .when(states.Condition.boolean_equals("$.more", True), advance)
            .otherwise(states.Succeed(self, "Done"))
        )
        self.machine = states.StateMachine(
            self,
            "Machine",
            definition_body=states.DefinitionBody.from_chainable(advance.next(is_there_more)),
            timeout=Duration.millis(EXECUTION_MS).plus(Duration.hours(1)),
        )

    def grant_start(self, function: lambda_.Function) -> None:
        function.add_environment("ROWQ_REDRIVE_MACHINE", self.machine.state_machine_arn)
        self.machine.grant_start_execution(function)

    def grant_watch(self, function: lambda_.Function) -> None:
        self.grant_start(function)
        executions = Stack.of(self).format_arn(
            service="states", resource=f"execution:{self.machine.state_machine_name}:*"
        )
        allow(function, ["states:DescribeExecution"], executions)
