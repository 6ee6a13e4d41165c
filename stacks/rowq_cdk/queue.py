"""A queue that this template declares."""

from collections.abc import Mapping

from aws_cdk import Duration, Names, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from rowq_cdk import queue_settings
from rowq_cdk.base_queue import BaseQueue, DeadLetterQueue
from rowq_cdk.base_service import BaseService
from rowq_cdk.queue_settings import RateLimit, RedriveAllowPolicy, RetryBackoff

# This leaves room for `.fifo` within the limit of 80 characters.
_GENERATED_NAME_CHARACTERS = 75


class Queue(BaseQueue):
    """Creates the queue, or adopts the one of that name. A setting not given is left as it is.

    The queue and its messages outlive the construct, unless `removal_policy` is `DESTROY`.
    A shorter retention period that would expire messages is refused, unless `force_retention`.
    """

    # Imports a queue that another stack declares, or that is created outside any.
    from_queue_name = BaseQueue

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        service: BaseService,
        queue_name: str | None = None,
        removal_policy: RemovalPolicy = RemovalPolicy.RETAIN,
        force_retention: bool = False,
        tags: Mapping[str, str] | None = None,
        # These options are the same as in `aws_sqs`.
        visibility_timeout: Duration | None = None,
        retention_period: Duration | None = None,
        delivery_delay: Duration | None = None,
        receive_message_wait_time: Duration | None = None,
        max_message_size_bytes: int | None = None,
        dead_letter_queue: DeadLetterQueue | None = None,
        redrive_allow_policy: RedriveAllowPolicy | None = None,
        policy: iam.PolicyDocument | None = None,
        sqs_managed_sse_enabled: bool | None = None,
        encryption_master_key: kms.IKey | None = None,
        data_key_reuse: Duration | None = None,
        fifo: bool | None = None,
        content_based_deduplication: bool | None = None,
        deduplication_scope: sqs.DeduplicationScope | None = None,
        fifo_throughput_limit: sqs.FifoThroughputLimit | None = None,
        # These options are rowq's extensions.
        archive: Duration | None = None,
        deduplication_mode: str | None = None,
        deduplication_window: Duration | None = None,
        group_max_in_flight: int | None = None,
        group_rate_limit: RateLimit | None = None,
        idle_expiry: Duration | None = None,
        max_in_flight: int | None = None,
        maximum_delay: Duration | None = None,
        paused: bool | None = None,
        priority_levels: int | None = None,
        priority_starvation: Duration | None = None,
        rate_limit: RateLimit | None = None,
        retry_backoff: RetryBackoff | None = None,
    ) -> None:
        # The attribute table says which of these arguments are queue attributes.
        arguments = dict(locals())
        if removal_policy not in (RemovalPolicy.RETAIN, RemovalPolicy.DESTROY):
            raise ValueError("A queue's removal_policy is RETAIN or DESTROY.")
        super().__init__(scope, construct_id, service=service, queue_name=queue_name or "")
        implies_fifo = content_based_deduplication or deduplication_scope or fifo_throughput_limit
        self.fifo = bool(self.fifo or implies_fifo) if fifo is None else fifo
        self.queue_name = self._generated_name() if queue_name is None else queue_name
        self.dead_letter_queue = dead_letter_queue
        self.removal_policy = removal_policy
        self.replaces_duplicates = deduplication_mode == "replace"

        # A standard queue has no FIFO attributes, not even false ones.
        arguments["fifo"] = self.fifo or None
        if not self.fifo:
            del arguments["content_based_deduplication"]
        attributes = queue_settings.to_attributes(arguments)
        if implies_fifo and not self.fifo:
            raise ValueError(f"The queue {self.queue_name} has settings that need fifo=True.")
        queue_settings.check(self.queue_name, attributes, dict(tags or {}), fifo=self.fifo)
        settings = {
            "name": self.queue_name,
            "attributes": attributes,
            "tags": dict(tags or {}),
            # With CloudFormation's own Retain policy, the service would not hear of the removal.
            "retain": removal_policy is RemovalPolicy.RETAIN,
            **({"force_retention": True} if force_retention else {}),
        }
        resource = service.declare(self, "Resource", kind="Queue", settings=settings)
        self.resources.append(resource)
        if dead_letter_queue:
            self.dead_letter_target = dead_letter_queue.queue
            self._check_dead_letter_queue(dead_letter_queue.queue)
            resource.node.add_dependency(*dead_letter_queue.queue.resources)

    def _generated_name(self) -> str:
        """The name is derived from the construct's path, so it is the same at each deployment."""
        stem = Names.unique_resource_name(
            self,
            max_length=_GENERATED_NAME_CHARACTERS,
            separator="-",
            allowed_special_characters="-",
        )
        return f"{stem}.fifo" if self.fifo else stem

    def _check_dead_letter_queue(self, target: BaseQueue) -> None:
        if target.service.deployment != self.service.deployment:
            raise ValueError(f"The dead-letter queue of {self.queue_name} is in another service.")
        if target.queue_name == self.queue_name:
            raise ValueError(f"The queue {self.queue_name} cannot be its own dead-letter queue.")
        if target.fifo != self.fifo:
            raise ValueError(
                f"{self.queue_name} and its dead-letter queue must both be FIFO, or neither."
            )
