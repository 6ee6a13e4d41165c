"""Deployments and users' stacks, under cdk-nag. `conftest` runs this on the wheel."""

from aws_cdk import App, CfnParameter, Duration, RemovalPolicy, Stack, Validations
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_logs import RetentionDays
from cdk_nag import AwsSolutionsChecks

from rowq_cdk import (
    DeadLetterQueue,
    ExistingStorage,
    Queue,
    QueueSubscription,
    QueueTarget,
    RedriveAllowPolicy,
    RetryBackoff,
    RowqStack,
    Service,
)

KEY = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"

app = App()
production = RowqStack(app, "rowq")
RowqStack(
    app,
    "staging",
    requests_per_second=20,
    log_retention=RetentionDays.ONE_WEEK,
    encryption_key_arn=KEY,
)

restored = Stack(app, "restored")
left = {f"{kind}Table": f"old-{kind}" for kind in ("Queues", "Visibility", "Messages", "Dedup")} | {
    "Bucket": "old-bodies",
    "ExtendedClientBucket": "old-extended",
    "KeyRootSecret": "arn:aws:secretsmanager:us-east-1:123456789012:secret:old-root-AbCdEf",
}
domains = {
    option: gateway.DomainName.from_domain_name_attributes(
        restored, option, name=name, regional_domain_name=name, regional_hosted_zone_id="Z1"
    )
    for option, name in {"domain": "keys.example.com", "iam_domain": "roles.example.com"}.items()
}
on_call = sns.Topic.from_topic_arn(restored, "OnCall", "arn:aws:sns:us-east-1:123456789012:on-call")
Service(
    restored,
    "Service",
    existing=ExistingStorage.from_outputs(left),
    max_concurrency=40,
    requests_per_second=400,
    alarm_topic=on_call,
    function_url=True,
    **domains,
)

RowqStack(app, "unwatched", monitoring=False)

caller = Stack(app, "caller")
through_url = Service.from_deployment(caller, "Service", "restored", function_url=True)
Queue.from_queue_name(caller, "Jobs", service=through_url, queue_name="jobs").grant_send_messages(
    iam.Role.from_role_arn(caller, "Worker", "arn:aws:iam::123456789012:role/worker")
)

# The service comes as an object here. The app in the docs imports one by name.
user, service = Stack(app, "user"), production.service
minutes = Duration.minutes
source = Queue.from_queue_name(user, "Source", service=service, queue_name="standard")
dead = Queue(
    user,
    "Dead",
    service=service,
    queue_name="dead",
    redrive_allow_policy=RedriveAllowPolicy(source_queues=[source]),
    visibility_timeout=Duration.seconds(CfnParameter(user, "Lease", type="Number").value_as_number),
    sqs_managed_sse_enabled=False,
)
statement = iam.PolicyStatement(
    effect=iam.Effect.DENY,
    principals=[iam.AnyPrincipal()],
    actions=["sqs:PurgeQueue"],
    resources=["*"],
)
standard = Queue(
    user,
    "Standard",
    service=service,
    queue_name="standard",
    tags={"team": "shop"},
    visibility_timeout=minutes(0),
    retention_period=minutes(2),
    delivery_delay=minutes(3),
    receive_message_wait_time=Duration.seconds(4),
    max_message_size_bytes=5_000,
    dead_letter_queue=DeadLetterQueue(queue=dead, max_receive_count=6),
    policy=iam.PolicyDocument(statements=[statement]),
    encryption_master_key=kms.Key.from_key_arn(user, "Key", KEY),
    data_key_reuse=minutes(7),
    deduplication_window=minutes(8),
    idle_expiry=minutes(9),
    maximum_delay=minutes(20),
    paused=False,
    priority_levels=3,
    priority_starvation=minutes(11),
    retry_backoff=RetryBackoff(initial=minutes(1), maximum=minutes(12), multiplier=1.5),
)
Queue(
    user,
    "Ordered",
    service=service,
    removal_policy=RemovalPolicy.DESTROY,
    force_retention=True,
    content_based_deduplication=True,
    deduplication_scope=sqs.DeduplicationScope.MESSAGE_GROUP,
    fifo_throughput_limit=sqs.FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
)
worker = iam.Role.from_role_arn(user, "Worker", "arn:aws:iam::123456789012:role/worker")
for grant in 2 * [standard.grant_consume_messages] + [dead.grant_admin]:
    grant(worker)

sources = Stack(app, "sources")
inbox = Queue(sources, "Inbox", service=service, queue_name="inbox.fifo")
orders = sns.Topic(sources, "Orders", fifo=True, enforce_ssl=True)
orders.add_subscription(QueueSubscription(inbox, raw_message_delivery=True))
rule = events.Rule(sources, "Rule", event_pattern=events.EventPattern(source=["shop"]))
rule.add_target(QueueTarget(inbox, message_group_id="shop"))
rule.add_target(QueueTarget(standard))

Validations.of(app).add_plugins(AwsSolutionsChecks(app))
app.synth()
