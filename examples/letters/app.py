"""An app that writes letters from templates, on a deployed rowq. See ../README.md."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from aws_cdk import App, CfnOutput, Duration, RemovalPolicy, Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_events as events
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_secretsmanager as secrets
from aws_cdk import aws_sns as sns
from aws_cdk.aws_apigatewayv2_authorizers import HttpIamAuthorizer
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from rowq_cdk import (
    DeadLetterQueue,
    Queue,
    QueueDestination,
    QueueSubscription,
    QueueTarget,
    RetryBackoff,
    Service,
    asset,
)

TWO_WEEKS = Duration.days(14)


class Letters(Stack):
    def __init__(
        self,
        scope: Construct,
        name: str,
        *,
        code: lambda_.Code,
        deployment: str,
        webhook_secret: str,
    ) -> None:
        super().__init__(scope, name)
        self.code = code
        self.service = Service.from_deployment(self, "Rowq", deployment)
        parked = Queue(
            self,
            "Parked",
            service=self.service,
            queue_name=f"{name}-parked",
            retention_period=TWO_WEEKS,
            deduplication_window=Duration.days(1),
        )
        failed = Queue(
            self,
            "Failed",
            service=self.service,
            queue_name=f"{name}-failed",
            retention_period=TWO_WEEKS,
            # If Slack stays out of reach for some hours, the job is parked without a report.
            retry_backoff=RetryBackoff(initial=Duration.seconds(10), maximum=Duration.hours(1)),
            dead_letter_queue=DeadLetterQueue(queue=parked, max_receive_count=15),
        )
        jobs = Queue(
            self,
            "Jobs",
            service=self.service,
            queue_name=f"{name}-jobs",
            dead_letter_queue=DeadLetterQueue(queue=failed, max_receive_count=3),
        )
        self.add_endpoint(jobs)
        self.add_worker(jobs)
        self.add_reporter(failed, parked=parked, jobs=jobs, secret_name=webhook_secret)
        from_aws = Queue(self, "Events", service=self.service, queue_name=f"{name}-events")
        self.add_event_sources(from_aws)

    def add_endpoint(self, jobs: Queue) -> None:
        enqueue = self.function("enqueue", QUEUE=jobs.queue_name)
        jobs.grant_send_messages(enqueue)
        api = gateway.HttpApi(self, "Api", default_authorizer=HttpIamAuthorizer())
        api.add_routes(
            path="/jobs",
            methods=[gateway.HttpMethod.POST],
            integration=HttpLambdaIntegration("Enqueue", enqueue),
        )
        CfnOutput(self, "JobsUrl", value=f"{api.api_endpoint}/jobs")

    def add_worker(self, jobs: Queue) -> None:
        bucket = self.bucket("Letters")
        work = self.function("work", BUCKET=bucket.bucket_name)
        bucket.grant_read(work, "templates/*")
        bucket.grant_put(work, "letters/*")
        jobs.add_consumer(work, max_concurrency=5, report_batch_item_failures=True)

    def add_reporter(self, failed: Queue, *, parked: Queue, jobs: Queue, secret_name: str) -> None:
        report = self.function(
            "report",
            QUEUE=parked.queue_name,
            JOBS_QUEUE=jobs.queue_name,
            STACK=self.service.deployment,
            WEBHOOK_SECRET=secret_name,
        )
        secrets.Secret.from_secret_name_v2(self, "Webhook", secret_name).grant_read(report)
        parked.grant_send_messages(report)
        # One at a time, because a webhook takes about one post a second.
        failed.add_consumer(report, batch_size=1, max_concurrency=1)

    def add_event_sources(self, queue: Queue) -> None:
        topic = sns.Topic(self, "Topic", enforce_ssl=True)
        CfnOutput(self, "TopicArn", value=topic.topic_arn)
        topic.add_subscription(QueueSubscription(queue))
        uploads = self.bucket("Uploads")
        uploads.add_event_notification(s3.EventType.OBJECT_CREATED, QueueDestination(queue))
        pattern = events.EventPattern(source=[self.stack_name])
        events.Rule(self, "Rule", event_pattern=pattern).add_target(QueueTarget(queue))

    def function(self, module: str, **environment: str) -> lambda_.Function:
        name = module.title()
        return lambda_.Function(
            self,
            name,
            code=self.code,
            handler=f"{module}.handler",
            runtime=lambda_.Runtime.PYTHON_3_14,
            architecture=lambda_.Architecture.ARM_64,
            memory_size=512,
            timeout=Duration.seconds(25),
            environment={"ROWQ_ENDPOINT_URL": self.service.iam_endpoint, **environment},
            log_group=logs.LogGroup(
                self,
                f"{name}Log",
                retention=logs.RetentionDays.ONE_WEEK,
                removal_policy=RemovalPolicy.DESTROY,
            ),
        )

    def bucket(self, name: str) -> s3.Bucket:
        bucket = s3.Bucket(
            self, name, block_public_access=s3.BlockPublicAccess.BLOCK_ALL, enforce_ssl=True
        )
        CfnOutput(self, f"{name}Bucket", value=bucket.bucket_name)
        return bucket


app = App()
with TemporaryDirectory() as folder:
    # The functions, beside the installed rowq and Powertools.
    libraries = asset.folder()
    for source in (libraries, Path(__file__).with_name("functions")):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    Letters(
        app,
        app.node.get_context("name"),
        code=lambda_.Code.from_asset(folder, exclude=["__pycache__"]),
        deployment=app.node.get_context("deployment"),
        webhook_secret=app.node.get_context("webhook_secret"),
    )
    app.synth()
