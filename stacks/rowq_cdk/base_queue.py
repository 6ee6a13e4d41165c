"""The grants and consumers of a queue, whether it is declared here or imported by name."""

from dataclasses import dataclass
from typing import cast

from aws_cdk import Names, Stack, Token
from aws_cdk import aws_iam as iam
from constructs import Construct, IConstruct

from rowq.access.scopes import Right
from rowq.engine import MAX_RECEIVES
from rowq_cdk import consumer, cron_job, direct_access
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
        """IAM lets the role call the endpoint, and a grant stored in rowq says what it may do."""
        principal = grantee.grant_principal
        arns = principal.policy_fragment.principal_json.get("AWS", [])
        if not (hasattr(principal, "node") and len(arns) == 1):
            raise TypeError(
                "Rights go to a role or a user, or to something that has a role. "
                "For one that exists already, use Role.from_role_arn."
            )
        # The grant is a child of the role, so whatever depends on the role waits for it too.
        role = cast(IConstruct, principal)
        construct_id = f"Rowq{right}{Names.unique_id(self)}"
        if isinstance(role, Construct):
            scope = role
        else:  # an imported role, which Python cannot use as a scope
            scope, construct_id = Stack.of(role), construct_id + Names.node_unique_id(role.node)
        if scope.node.try_find_child(construct_id) is None:
            settings = {"principal": arns[0], "right": right.value, "queue": self.queue_name}
            grant = self.service.declare(scope, construct_id, kind="Grant", settings=settings)
            grant.node.add_dependency(*self.resources)
        return self.service.grant_call(grantee)
