"""SNS, EventBridge and S3 as the sources of a queue. `test_linters` lints such a stack too."""

import json
from types import SimpleNamespace

import pytest
from aws_cdk import App, Duration, Environment, RemovalPolicy, Stack
from aws_cdk import aws_events as events
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_events_targets import SqsQueue
from aws_cdk.aws_s3_notifications import SqsDestination
from aws_cdk.aws_sns_subscriptions import SqsSubscription

from rowq_cdk import EventBuffer, Queue, QueueDestination, QueueSubscription, QueueTarget, Service
from tests.rig import docs
from tests.stack.templates import listed, properties, rights, short

CREATED = s3.EventType.OBJECT_CREATED


def queue_in(stack, name, **options):
    service = Service.from_deployment(stack, f"Rowq-{name}", "rowq")
    return Queue(stack, name, service=service, queue_name=name, **options)


def rule_in(stack, name="Rule"):
    return events.Rule(stack, name, event_pattern=events.EventPattern(source=["shop"]))


def connect(stack, standard, fifo, subscription, target, destination):
    """Use every option of the three classes."""
    undelivered = sqs.Queue(stack, "Undelivered")
    red = sns.SubscriptionFilter.string_filter(allowlist=["red"])
    sns.Topic(stack, "Topic").add_subscription(
        subscription(standard, filter_policy={"colour": red}, dead_letter_queue=undelivered)
    )
    in_body = {"car": sns.FilterOrPolicy.policy({"colour": sns.FilterOrPolicy.filter(red)})}
    sns.Topic(stack, "Ordered", fifo=True).add_subscription(
        subscription(fifo, raw_message_delivery=True, filter_policy_with_message_body=in_body)
    )
    rule = rule_in(stack)
    message = events.RuleTargetInput.from_object({"id": events.EventField.from_path("$.id")})
    rule.add_target(target(fifo, message_group_id="all", message=message))
    retries = {"retry_attempts": 3, "max_event_age": Duration.hours(1)}
    rule.add_target(target(standard, dead_letter_queue=undelivered, **retries))
    s3.Bucket(stack, "Bucket").add_event_notification(
        CREATED, destination(standard), s3.NotificationKeyFilter(prefix="in/")
    )


@pytest.fixture(scope="module")
def synthesised(tmp_path_factory):
    app = App(outdir=str(tmp_path_factory.mktemp("sources")))
    ours, twin = Stack(app, "ours"), Stack(app, "twin")
    queues = queue_in(ours, "jobs"), queue_in(ours, "o.fifo", removal_policy=RemovalPolicy.DESTROY)
    connect(ours, *queues, QueueSubscription, QueueTarget, QueueDestination)
    plain = sqs.Queue(twin, "Standard"), sqs.Queue(twin, "Fifo", fifo=True)
    connect(twin, *plain, SqsSubscription, SqsQueue, SqsDestination)
    arns = {
        "ours": [ours.resolve(EventBuffer.of(ours, each).sqs_queue.queue_arn) for each in queues],
        "twin": [twin.resolve(each.queue_arn) for each in plain],
    }

    # The stacks before `home` know nothing of it, and those after it depend on it.
    before, home, rules, uploads = (Stack(app, n) for n in ("before", "home", "rules", "uploads"))
    queue = queue_in(home, "shared")
    sns.Topic(before, "Topic").add_subscription(QueueSubscription(queue))
    imported = s3.Bucket.from_bucket_name(home, "Bucket", s3.Bucket(before, "Bucket").bucket_name)
    imported.add_event_notification(CREATED, QueueDestination(queue))
    rule_in(rules).add_target(QueueTarget(queue))
    s3.Bucket(uploads, "Bucket").add_event_notification(CREATED, QueueDestination(queue))
    stacks = {each.stack_name: each for each in app.synth().stacks}
    templates = {name: stack.template["Resources"] for name, stack in stacks.items()}

    def resources(kind, stack="ours"):
        return {name: each for name, each in templates[stack].items() if each["Type"] == kind}

    return SimpleNamespace(stacks=stacks, resources=resources, arns=arns)


@pytest.mark.parametrize(
    "kind", ["AWS::SNS::Subscription", "AWS::Events::Rule", "Custom::S3BucketNotifications"]
)
def test_each_source_is_configured_as_it_would_be_for_sqs(synthesised, kind):
    def configured(stack):
        text = json.dumps(properties(synthesised.resources(kind, stack)))
        for number, arn in enumerate(synthesised.arns[stack]):
            text = text.replace(json.dumps(arn), f'"queue {number}"')
        assert '"queue 0"' in text
        return sorted(map(json.dumps, json.loads(text)))

    assert configured("ours") == configured("twin")


def test_a_stack_has_one_buffer_for_each_queue_which_only_its_sources_may_write(synthesised):
    assert len(synthesised.resources("AWS::Lambda::EventSourceMapping")) == 2
    [policy] = [
        each["Properties"]["PolicyDocument"]["Statement"]
        for name, each in synthesised.resources("AWS::SQS::QueuePolicy").items()
        if name.startswith("RowqEventsjobsrowqBuffer")
    ]
    allowed = {
        each["Principal"]["Service"]: short(condition["aws:SourceArn"])
        for each in policy
        if each["Effect"] == "Allow"
        for condition in each["Condition"].values()
    }
    assert allowed == {
        "sns.amazonaws.com": "Topic",
        "events.amazonaws.com": "Rule.Arn",
        "s3.amazonaws.com": "Bucket.Arn",
    }


@pytest.mark.parametrize("kind", ["AWS::SNS::Subscription", "Custom::S3BucketNotifications"])
def test_a_source_is_connected_only_once_the_buffer_admits_it(synthesised, kind):
    waited_for = [" ".join(each["DependsOn"]) for each in synthesised.resources(kind).values()]
    assert waited_for
    assert all("BufferPolicy" in each for each in waited_for)


def test_a_forwarder_may_only_empty_its_buffer_into_its_queue_or_keep_an_event(synthesised):
    found = rights(synthesised.resources, "Forwarder", "ours", within="RowqEventsjobsrowq")
    assert {(action, on.removeprefix("RowqEventsjobsrowq")) for action, on in found} == {
        ("logs:CreateLogStream", "ForwarderLogs.Arn"),
        ("logs:PutLogEvents", "ForwarderLogs.Arn"),
        ("execute-api:Invoke", "rowq:rowq:IamEndpointArn"),
        ("sqs:SendMessage", "Kept.Arn"),
        ("sqs:ReceiveMessage", "Buffer.Arn"),
        ("sqs:ChangeMessageVisibility", "Buffer.Arn"),
        ("sqs:DeleteMessage", "Buffer.Arn"),
        ("sqs:GetQueueAttributes", "Buffer.Arn"),
        ("sqs:GetQueueUrl", "Buffer.Arn"),
    }
    grants = properties(synthesised.resources("Custom::RowqGrant"))
    settings = [json.loads(short(each["Settings"])) for each in grants]
    assert {(each["queue"], each["right"]) for each in settings} == {
        ("jobs", "Send"),
        ("o.fifo", "Send"),
    }


def test_an_event_is_retried_for_an_hour_and_then_kept_under_an_alarm(synthesised):
    queues = {short({"Ref": n}): q for n, q in synthesised.resources("AWS::SQS::Queue").items()}
    buffer, kept = (queues[f"RowqEventsjobsrowq{name}"] for name in ("Buffer", "Kept"))
    redrive = buffer["Properties"]["RedrivePolicy"]
    assert short(redrive["deadLetterTargetArn"]) == "RowqEventsjobsrowqKept.Arn"
    assert redrive["maxReceiveCount"] * buffer["Properties"]["VisibilityTimeout"] == 3600
    for each in (buffer, kept):
        assert each["Properties"]["MessageRetentionPeriod"] == 14 * 86_400
        assert each["DeletionPolicy"] == "RetainExceptOnCreate"
    assert queues["RowqEventsofiforowqKept"]["DeletionPolicy"] == "Delete"
    for mapping in properties(synthesised.resources("AWS::Lambda::EventSourceMapping")):
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    watched = {
        (short(each["Dimensions"][0]["Value"]), each["MetricName"], short(action))
        for each in properties(synthesised.resources("AWS::CloudWatch::Alarm", "rules"))
        for action in listed(each["AlarmActions"])
    }
    prefix, topic = "RowqEventssharedrowq", "rowq:rowq:AlarmTopic"
    assert watched == {
        (f"{prefix}Kept.QueueName", "ApproximateNumberOfMessagesVisible", topic),
        (f"{prefix}Buffer.QueueName", "ApproximateAgeOfOldestMessage", topic),
    }


def test_sources_in_other_stacks_make_no_cycle(synthesised):
    def needs(name):
        return {each.id for each in synthesised.stacks[name].dependencies} & {*synthesised.stacks}

    found = {name: needs(name) for name in ("before", "home", "rules", "uploads")}
    assert found == {"before": set(), "home": {"before"}, "rules": {"home"}, "uploads": {"home"}}


def test_what_aws_would_refuse_at_deployment_is_refused_at_once():
    app = App()
    stack = Stack(app, "here", env=Environment(region="us-east-1"))
    standard, fifo = queue_in(stack, "jobs"), queue_in(stack, "jobs.fifo")
    with pytest.raises(ValueError, match="needs a message_group_id"):
        QueueTarget(fifo)
    with pytest.raises(ValueError, match="S3 cannot notify the FIFO queue"):
        QueueDestination(fifo)
    with pytest.raises(RuntimeError, match="needs a FIFO topic"):
        sns.Topic(stack, "Topic").add_subscription(QueueSubscription(fifo))
    with pytest.raises(RuntimeError, match="is in eu-west-1, but the queue jobs is in us-east-1"):
        rule_in(Stack(app, "far", env=Environment(region="eu-west-1"))).add_target(
            QueueTarget(standard)
        )
    with pytest.raises(TypeError, match="raw_delivery"):
        QueueSubscription(standard, raw_delivery=True)
    with pytest.raises(TypeError, match="must be an aws_sqs queue"):
        QueueTarget(standard, dead_letter_queue=standard)
    with pytest.raises(TypeError, match=r"use aws_events_targets\.SqsQueue"):
        QueueTarget(sqs.Queue(stack, "Sqs"))


def test_the_guides_example_runs_and_the_cdks_own_classes_refuse_a_rowq_queue():
    [example] = docs.snippets("guides/event-sources.md")
    names = {}
    exec(example, names)
    with pytest.raises(RuntimeError, match="grantSendMessages is not a function"):
        names["rule"].add_target(SqsQueue(names["queue"]))
    with pytest.raises(RuntimeError, match="addToResourcePolicy is not a function"):
        names["topic"].add_subscription(SqsSubscription(names["queue"]))
