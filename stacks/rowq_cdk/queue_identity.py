"""The name, ARN and URLs of a queue, on which its metrics, grants and consumers build."""

from aws_cdk import RemovalPolicy, Stack
from constructs import Construct

from rowq_cdk.base_service import BaseService


class QueueIdentity(Construct):
    """Whatever needs the queue to exist depends on `resources`. An imported queue has none."""

    def __init__(
        self, scope: Construct, construct_id: str, *, service: BaseService, queue_name: str
    ) -> None:
        super().__init__(scope, construct_id)
        self.service = service
        self.queue_name = queue_name
        self.fifo = queue_name.endswith(".fifo")
        self.dead_letter_target: QueueIdentity | None = None
        self.replaces_duplicates = False
        self.removal_policy = RemovalPolicy.RETAIN
        self.resources: list[Construct] = []

    @property
    def queue_arn(self) -> str:
        """The ARN has SQS's form, which clients parse. It cannot be used in IAM policies."""
        stack = Stack.of(self)
        return f"arn:aws:sqs:{stack.region}:{stack.account}:{self.queue_name}"

    @property
    def queue_url(self) -> str:
        """The URL at the IAM endpoint, for roles that have a grant."""
        return f"{self.service.iam_endpoint}/{Stack.of(self).account}/{self.queue_name}"

    @property
    def queue_url_for_keys(self) -> str:
        return f"{self.service.endpoint}/{Stack.of(self).account}/{self.queue_name}"
