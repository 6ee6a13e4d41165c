"""The SQS queue that AWS's services deliver to, and the function that empties it into rowq."""

from typing import cast

from aws_cdk import Duration, Names, RemovalPolicy, Stack, Token
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_lambda_event_sources import SqsEventSource
from constructs import Construct, IConstruct

from rowq_cdk.base_queue import BaseQueue
from rowq_cdk.monitoring import alarms
from rowq_cdk.service.functions import create_function
from rowq_cdk.service.permissions import allow

# This is the longest that SQS allows.
RETENTION = Duration.days(14)
TIMEOUT = Duration.seconds(30)
RETRY_INTERVAL = Duration.minutes(1)
MAX_ATTEMPTS = 60
# A backlog must not use up the endpoint's rate limit, which the queue's consumers share.
MAX_CONCURRENCY = 10


class EventBuffer(Construct):
    """Whatever is sent to `sqs_queue` is forwarded to the rowq queue, or ends in `kept_events`.

    The sources deliver to a real SQS queue, so AWS itself builds each body, and applies raw
    delivery, filters, input transformers and FIFO order. A function that they invoked would get
    another envelope, and cannot subscribe to a FIFO topic.
    """

    @classmethod
    def of(cls, scope: IConstruct, queue: BaseQueue) -> "EventBuffer":
        """The queue's buffer in the stack of `scope`. The first call creates it."""
        stack = Stack.of(scope)
        # An id made from the names survives a renaming of the queue's construct.
        names = f"{queue.queue_name}@{queue.service.deployment}"
        construct_id = "RowqEvents-" + (
            Names.unique_id(queue) if Token.is_unresolved(names) else names
        )
        existing = stack.node.try_find_child(construct_id)
        return cast(EventBuffer, existing) if existing else cls(stack, construct_id, queue)

    def __init__(self, scope: Construct, construct_id: str, queue: BaseQueue) -> None:
        _check_environment(Stack.of(scope), queue)
        super().__init__(scope, construct_id)
        self.kept_events = self._sqs_queue("Kept", queue)
        redrive = sqs.DeadLetterQueue(queue=self.kept_events, max_receive_count=MAX_ATTEMPTS)
        self.sqs_queue = self._sqs_queue("Buffer", queue, redrive)
        self.forwarder = self._forwarder(queue)
        topic = sns.Topic.from_topic_arn(self, "AlarmTopic", queue.service.output("AlarmTopic"))
        rules = alarms.on_event_buffer(queue.queue_name, self.sqs_queue, self.kept_events)
        self.alarms = alarms.create(self, rules, topic)

    def _sqs_queue(
        self, construct_id: str, queue: BaseQueue, redrive: sqs.DeadLetterQueue | None = None
    ) -> sqs.Queue:
        fifo = queue.fifo or None
        is_disposable = queue.removal_policy is RemovalPolicy.DESTROY
        return sqs.Queue(
            self,
            construct_id,
            retention_period=RETENTION,
            visibility_timeout=RETRY_INTERVAL,
            dead_letter_queue=redrive,
            # A KMS key would lose events unless its policy admitted each source.
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
            fifo=fifo,
            # EventBridge gives no deduplication id.
            content_based_deduplication=fifo,
            deduplication_scope=sqs.DeduplicationScope.MESSAGE_GROUP if fifo else None,
            fifo_throughput_limit=sqs.FifoThroughputLimit.PER_MESSAGE_GROUP_ID if fifo else None,
            removal_policy=RemovalPolicy.DESTROY
            if is_disposable
            else RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )

    def _forwarder(self, queue: BaseQueue) -> lambda_.Function:
        function = create_function(
            self,
            "Forwarder",
            module="forward",
            description=f"rowq: forwards events to the queue {queue.queue_name}",
            timeout=TIMEOUT,
            environment={
                "ROWQ_ENDPOINT_URL": queue.service.iam_endpoint,
                "ROWQ_QUEUE": queue.queue_name,
                "ROWQ_KEPT_EVENTS_URL": self.kept_events.queue_url,
            },
        )
        queue.grant_send_messages(function)
        allow(function, ["sqs:SendMessage"], self.kept_events.queue_arn)
        function.add_event_source(
            SqsEventSource(
                self.sqs_queue, report_batch_item_failures=True, max_concurrency=MAX_CONCURRENCY
            )
        )
        return function


def _check_environment(stack: Stack, queue: BaseQueue) -> None:
    home = Stack.of(queue)
    for one, other in ((stack.account, home.account), (stack.region, home.region)):
        if not (Token.is_unresolved(one) or Token.is_unresolved(other)) and one != other:
            raise ValueError(
                f"The stack {stack.stack_name} is in {one}, but the queue {queue.queue_name} is in "
                f"{other}. Send the events to a topic or an event bus there first."
            )
