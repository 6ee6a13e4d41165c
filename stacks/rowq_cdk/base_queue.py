"""The grants and consumers of a queue, whether it is declared here or imported by name."""

from dataclasses import dataclass

from aws_cdk import Token
from aws_cdk import aws_iam as iam

from rowq.access.scopes import Right
from rowq.engine import MAX_RECEIVES
from rowq_cdk import consumer, cron_job, direct_access
from rowq_cdk.grants import grant_right
from rowq_cdk.monitoring.queue_metrics import QueueMetrics


@dataclass(frozen=True, kw_only=True)
class DeadLetterQueue:
    queue: "BaseQueue"
    max_receive_count: int

    def __post_init__(self) -> None:
        count = self.max_receive_count
        if not (Token.is_unresolved(count) or 1 <= count <= MAX_RECEIVES):
            raise ValueError(f"max_receive_count must be from 1 to {MAX_RECEIVES}, not {count}.")

    def document(self) -> dict[str, object]:
        return {
            "deadLetterTargetArn": self.queue.queue_arn,
            "maxReceiveCount": self.max_receive_count,
        }


class BaseQueue(QueueMetrics):
    dead_letter_queue: DeadLetterQueue | None = None

    add_consumer = consumer.add_consumer
    add_cron_job = cron_job.add_cron_job
    grant_direct_access = direct_access.grant_direct_access

    def grant_send_messages(self, grantee: iam.IGrantable) -> iam.Grant:
        return self._grant(grantee, Right.SEND)

    def grant_consume_messages(self, grantee: iam.IGrantable) -> iam.Grant:
        return self._grant(grantee, Right.CONSUME)

    def grant_admin(self, grantee: iam.IGrantable) -> iam.Grant:
        """Everything on this queue: sending, consuming, purging, redriving, changing, deleting."""
        return self._grant(grantee, Right.ADMIN)

    def _grant(self, grantee: iam.IGrantable, right: Right) -> iam.Grant:
        return grant_right(self, self.queue_name, grantee, right)
