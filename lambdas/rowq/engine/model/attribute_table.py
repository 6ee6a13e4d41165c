"""The declaration of every queue attribute that users can set.

The engine's validation, the command line's options, the keys of a queues file, the console's fields
and docs/reference/queue-attributes.md all come from this table. After an edit, run `make docs`.
"""

from typing import Literal, NamedTuple

from rowq.engine.model import attribute_types as types
from rowq.engine.model.attribute_types import ValueType, number, one_of, seconds

SQS_MAX_DELAY_S = 900
MAX_DELAY_S = 31_536_000
MAX_ARCHIVE_S = 31_536_000
MAX_MESSAGE_BYTES = 1_048_576
MAX_RETENTION_S = 1_209_600
MAX_VISIBILITY_S = 43_200
MAX_WAIT_S = 20
MAX_PRIORITY_LEVELS = 10
MAX_IN_FLIGHT = 1_000
MAX_GROUP_IN_FLIGHT = 100

KMS_KEY = "KmsMasterKeyId"
KMS_REUSE = "KmsDataKeyReusePeriodSeconds"
MANAGED_SSE = "SqsManagedSseEnabled"
SCOPE = "DeduplicationScope"
GROUP_LIMITS = ("GroupRateLimit", "GroupMaxInFlight")


class Setting(NamedTuple):
    type: ValueType
    # One sentence, shown in --help, the console and the reference page.
    description: str
    # The value that a new queue is created with.
    default: str = ""
    # The value that applies while the attribute is not set.
    implied: str = ""
    # The name of the command line's option, the queues file's key and the console's field.
    option: str = ""
    queues: Literal["both", "standard", "fifo"] = "both"
    # True for an attribute that SQS does not have.
    is_extension: bool = False
    # While the attribute is set, a release that lacks this feature refuses the queue.
    requires: str = ""

    def applies_to(self, *, fifo: bool) -> bool:
        return self.queues in ("both", "fifo" if fifo else "standard")


# Options are shown to users in this order.
SETTINGS = {
    "VisibilityTimeout": Setting(
        seconds(0, MAX_VISIBILITY_S),
        "How long a received message is hidden from other consumers.",
        default="30",
        option="lease",
    ),
    "MessageRetentionPeriod": Setting(
        seconds(60, MAX_RETENTION_S),
        "How long a message is kept.",
        default="345600",
        option="retention",
    ),
    "DelaySeconds": Setting(
        seconds(0, MAX_DELAY_S),
        "How long a new message is delayed. It cannot exceed the maximum delay.",
        default="0",
        option="delay",
    ),
    "MaximumDelaySeconds": Setting(
        seconds(SQS_MAX_DELAY_S, MAX_DELAY_S).optional(),
        "The longest delay that a message can have.",
        implied=str(SQS_MAX_DELAY_S),
        option="max-delay",
        queues="standard",
        is_extension=True,
    ),
    "ReceiveMessageWaitTimeSeconds": Setting(
        seconds(0, MAX_WAIT_S),
        "How long a receive waits for a message.",
        default="0",
        option="wait",
    ),
    "MaximumMessageSize": Setting(
        number(1024, MAX_MESSAGE_BYTES),
        "The size limit of a message, in bytes.",
        default=str(MAX_MESSAGE_BYTES),
        option="max-size",
    ),
    "RetryBackoff": Setting(
        types.BACKOFF.optional(),
        "A wait before each redelivery, which grows with every failure.",
        option="backoff",
        is_extension=True,
    ),
    "RateLimit": Setting(
        types.RATE_LIMIT.optional(),
        "The most deliveries in a period, over all consumers.",
        option="rate-limit",
        is_extension=True,
        requires="limits",
    ),
    "MaxInFlight": Setting(
        number(1, MAX_IN_FLIGHT).optional(),
        "The most messages that can be in flight at once, over all consumers.",
        option="max-in-flight",
        is_extension=True,
        requires="limits",
    ),
    "PriorityLevels": Setting(
        number(1, MAX_PRIORITY_LEVELS).optional(),
        "The number of priority levels.",
        option="priority-levels",
        queues="standard",
        is_extension=True,
    ),
    "PriorityStarvationSeconds": Setting(
        seconds(1, MAX_RETENTION_S).optional(),
        "A message that has waited this long goes first. It needs priority levels.",
        option="starvation",
        queues="standard",
        is_extension=True,
    ),
    "GroupRateLimit": Setting(
        types.RATE_LIMIT.optional(),
        "The most deliveries in a period, for each message group.",
        option="group-rate-limit",
        is_extension=True,
        requires="group-limits",
    ),
    "GroupMaxInFlight": Setting(
        number(1, MAX_GROUP_IN_FLIGHT).optional(),
        "The most messages of each message group that can be in flight at once.",
        option="group-max-in-flight",
        queues="standard",
        is_extension=True,
        requires="group-limits",
    ),
    "DeduplicationWindowSeconds": Setting(
        seconds(1, 604_800).optional(),
        "How long a deduplication id is remembered. If unset, FIFO queues use 5 minutes.",
        option="deduplication-window",
        is_extension=True,
    ),
    "DeduplicationMode": Setting(
        one_of("drop", "replace").unset_by("drop"),
        "Whether a repeated deduplication id drops the new message or replaces the waiting one.",
        implied="drop",
        option="deduplication-mode",
        queues="standard",
        is_extension=True,
        requires="replace",
    ),
    "IdleExpirySeconds": Setting(
        seconds(60, MAX_DELAY_S).optional(),
        "The queue and its messages are deleted after this long without use.",
        option="idle-expiry",
        is_extension=True,
    ),
    "ArchiveSeconds": Setting(
        seconds(0, MAX_ARCHIVE_S).off_at_zero(),
        "How long a message is kept after it has left the queue. 0 erases the archive.",
        implied="0",
        option="archive",
        is_extension=True,
        requires="archive",
    ),
    "Paused": Setting(
        types.BOOLEAN.optional(),
        "A paused queue accepts messages but delivers none.",
        implied="false",
        is_extension=True,
    ),
    "RedrivePolicy": Setting(
        types.REDRIVE_POLICY.optional(),
        "The dead-letter queue, and how many receives a message gets before it moves there.",
    ),
    "RedriveAllowPolicy": Setting(
        types.REDRIVE_ALLOW_POLICY.optional(),
        "Which queues may use this one as their dead-letter queue.",
    ),
    "Policy": Setting(types.ACCESS_POLICY, "The queue's access policy."),
    MANAGED_SSE: Setting(
        types.BOOLEAN,
        "Stored for compatibility. Setting a KMS key turns it off.",
        default="true",
    ),
    KMS_KEY: Setting(
        types.KMS_KEY_ID, "A deployed stack accepts only its own key, which encrypts every queue."
    ),
    KMS_REUSE: Setting(
        seconds(60, 86_400), "Stored for compatibility. It has no effect.", implied="300"
    ),
    "FifoQueue": Setting(
        types.flag("true"),
        "Creates a FIFO queue, whose name must end in .fifo. It cannot be changed.",
        default="true",
        queues="fifo",
    ),
    "ContentBasedDeduplication": Setting(
        types.BOOLEAN,
        "A FIFO message that has no deduplication id is deduplicated by its body.",
        default="false",
        option="content-deduplication",
        queues="fifo",
    ),
    SCOPE: Setting(
        one_of("queue", "messageGroup"),
        "Whether a deduplication id applies to the whole queue or to one message group.",
        default="queue",
        queues="fifo",
    ),
    "FifoThroughputLimit": Setting(
        one_of("perQueue", "perMessageGroupId"),
        "Stored for compatibility. As in SQS, perMessageGroupId needs the scope messageGroup.",
        default="perQueue",
        queues="fifo",
    ),
}
