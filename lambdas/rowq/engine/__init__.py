"""The queue engine. It knows no HTTP, boto3 or SQL. Other packages import only from here."""

from rowq.engine.archive.reader import Period
from rowq.engine.base.batches import chunks_of_ten, merge_errors
from rowq.engine.base.cache import ReadThroughCache
from rowq.engine.base.clock import CLOCK_BOUND_MS, Clock, ManualClock, SystemClock
from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.base.concurrency import capture_error, gather_all, gather_pair
from rowq.engine.base.errors import (
    InvalidAttributeValue,
    InvalidParameterValue,
    LeaseLost,
    MessageNotFound,
    MissingParameter,
    OwnWriteRefused,
    QueueDeletedRecently,
    QueueDoesNotExist,
    QueueError,
    QueueNameExists,
    ResourceNotFoundException,
    TryAgain,
    UnsupportedOperation,
)
from rowq.engine.base.limits import MAX_BATCH
from rowq.engine.core.long_poll import OnDisconnect
from rowq.engine.cron.job import SCHEDULED_AT, CronJob, ListedJob, Missed
from rowq.engine.cron.schedule import DEFAULT_ZONE
from rowq.engine.engine import Engine
from rowq.engine.history.follow import History
from rowq.engine.model import attributes, validation
from rowq.engine.model.arns import check_queue_arn, queue_name_in_arn, sibling_arn
from rowq.engine.model.attribute_table import (
    KMS_KEY,
    KMS_REUSE,
    MANAGED_SSE,
    MAX_ARCHIVE_S,
    MAX_MESSAGE_BYTES,
    MAX_RETENTION_S,
    MAX_VISIBILITY_S,
    MAX_WAIT_S,
    SETTINGS,
    Setting,
)
from rowq.engine.model.attribute_types import MAX_POLICY_CHARACTERS
from rowq.engine.model.attributes import IMPLIED, changed, normalised
from rowq.engine.model.backoff import Backoff
from rowq.engine.model.causes import cause_of
from rowq.engine.model.contents import TRACE_HEADER
from rowq.engine.model.events import Event, EventType
from rowq.engine.model.failed_delivery import (
    MAX_ERROR_BYTES,
    FailedDelivery,
    FailureType,
    cut_error,
)
from rowq.engine.model.ids import is_message_id
from rowq.engine.model.json_settings import MAX_CHARACTERS
from rowq.engine.model.messages import (
    Attribute,
    Delivery,
    Outgoing,
    Peeked,
    Release,
    ReleaseOutcome,
    Sent,
    State,
)
from rowq.engine.model.patterns import Pattern, record_of
from rowq.engine.model.queue import Queue
from rowq.engine.model.redrive_policies import (
    DEFAULT_MAX_RECEIVES,
    MAX_RECEIVES,
    RedriveAllowPolicy,
    RedrivePolicy,
)
from rowq.engine.model.validation import (
    PRIORITY,
    QUEUE_NAME,
    check_queue_name,
    check_tags,
    size_bytes,
)
from rowq.engine.operations.peek import MAX_PEEKED
from rowq.engine.operations.retention_check import RETENTION
from rowq.engine.queues.repository import CACHE_MS, CACHED_QUEUES, record_key
from rowq.engine.tasks.task import MAX_LISTED, Kind, Left, Order, Status, Task
from rowq.engine.tasks.unmoved import (
    DELAY_TOO_LONG,
    NO_ARCHIVE,
    NO_PAYLOAD,
    NO_QUEUE,
    NO_SOURCE,
    TOO_COSTLY,
)
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.counts import EXACT_ROWS, Counts
from rowq.engine.timeline.rows import time_bound
from rowq.engine.topics.errors import NotFound, invalid_parameter
from rowq.engine.topics.fan_out import FanOut
from rowq.engine.topics.keys import topic_key
from rowq.engine.topics.notification import Publication
from rowq.engine.topics.topic import (
    DEFAULT_TOPIC_MESSAGE_BYTES,
    TOPIC_NAME,
    Subscription,
    Topic,
    check_topic_name,
    delivery_attributes,
    subscription_attributes,
    topic_attributes,
    topic_in_target,
    topic_target,
)
