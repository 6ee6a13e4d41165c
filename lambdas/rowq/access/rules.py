"""The right that each action requires. An action that is not listed is denied to everyone."""

from enum import Enum, auto
from typing import NamedTuple

from rowq.access.scopes import QUEUE_RIGHTS, TOPIC_RIGHTS, Right

SEND = (Right.SEND,)
CONSUME = (Right.CONSUME,)
ADMIN = (Right.ADMIN,)
ANY = QUEUE_RIGHTS
PUBLISH = (Right.PUBLISH,)
SUBSCRIBE = (Right.SUBSCRIBE,)
TOPIC_ADMIN = (Right.TOPIC_ADMIN,)


class OnQueue(NamedTuple):
    """The caller needs one of `rights` on the queue, or an Allow in the queue's policy."""

    rights: tuple[Right, ...]
    # A policy statement about the action named here also applies to this action.
    counts_as: str = ""
    # If set, no policy can deny the action to the owner, who can therefore undo a lock-out.
    owner_overrides_policy: bool = False


class OnTopic(NamedTuple):
    """The caller needs one of `rights` on the topic."""

    rights: tuple[Right, ...]


class OnDeployment(Enum):
    ANY_RIGHT = auto()
    # The owner has Admin on `*`. A lesser admin may not manage keys, because it could create one
    # that keeps working after its own rights are revoked.
    OWNER = auto()


RULES: dict[str, OnQueue | OnTopic | OnDeployment] = {
    "SendMessage": OnQueue(SEND),
    "SendMessageBatch": OnQueue(SEND, counts_as="SendMessage"),
    "ReceiveMessage": OnQueue(CONSUME),
    "DeleteMessage": OnQueue(CONSUME),
    "DeleteMessageBatch": OnQueue(CONSUME, counts_as="DeleteMessage"),
    "ChangeMessageVisibility": OnQueue(CONSUME),
    "ChangeMessageVisibilityBatch": OnQueue(CONSUME, counts_as="ChangeMessageVisibility"),
    "ReleaseMessage": OnQueue(CONSUME, counts_as="ChangeMessageVisibility"),
    "ReleaseMessageBatch": OnQueue(CONSUME, counts_as="ReleaseMessage"),
    "GetQueueUrl": OnQueue(ANY, owner_overrides_policy=True),
    "GetQueueAttributes": OnQueue(ANY, owner_overrides_policy=True),
    "ListQueueTags": OnQueue(ANY),
    "CreateQueue": OnQueue(ADMIN),
    "SetQueueAttributes": OnQueue(ADMIN, owner_overrides_policy=True),
    "PurgeQueue": OnQueue(ADMIN),
    "DeleteQueue": OnQueue(ADMIN),
    "TagQueue": OnQueue(ADMIN),
    "UntagQueue": OnQueue(ADMIN),
    "AddPermission": OnQueue(ADMIN),
    "RemovePermission": OnQueue(ADMIN, owner_overrides_policy=True),
    "ListDeadLetterSourceQueues": OnQueue(ADMIN),
    "StartMessageMoveTask": OnQueue(ADMIN),
    "ListMessageMoveTasks": OnQueue(ADMIN),
    "CancelMessageMoveTask": OnQueue(ADMIN),
    "StartSelectiveMoveTask": OnQueue(ADMIN, counts_as="StartMessageMoveTask"),
    "StartReplayTask": OnQueue(ADMIN, counts_as="StartMessageMoveTask"),
    "StartCancelTask": OnQueue(ADMIN, counts_as="PurgeQueue"),
    "GetMessageMoveTask": OnQueue(ADMIN, counts_as="ListMessageMoveTasks"),
    "PeekMessages": OnQueue(CONSUME, counts_as="ReceiveMessage"),
    "GetMessage": OnQueue(CONSUME, counts_as="ReceiveMessage"),
    "GetMessageHistory": OnQueue(CONSUME, counts_as="ReceiveMessage"),
    "CancelMessage": OnQueue(CONSUME, counts_as="DeleteMessage"),
    "ListGroups": OnQueue(CONSUME, counts_as="ReceiveMessage"),
    "SetGroupLimits": OnQueue(ADMIN, counts_as="SetQueueAttributes"),
    "PutCronJob": OnQueue(ADMIN),
    "ListCronJobs": OnQueue(CONSUME, counts_as="ReceiveMessage"),
    "PauseCronJob": OnQueue(ADMIN, counts_as="PutCronJob"),
    "ResumeCronJob": OnQueue(ADMIN, counts_as="PutCronJob"),
    "DeleteCronJob": OnQueue(ADMIN),
    "PutWebhook": OnQueue(ADMIN),
    "GetWebhook": OnQueue(ADMIN),
    "DeleteWebhook": OnQueue(ADMIN),
    "RotateWebhookSecret": OnQueue(ADMIN),
    "CreatePayloadUpload": OnQueue(SEND, counts_as="SendMessage"),
    "GetPayload": OnQueue(CONSUME, counts_as="ReceiveMessage"),
    "Publish": OnTopic(PUBLISH),
    "PublishBatch": OnTopic(PUBLISH),
    "GetTopicAttributes": OnTopic(TOPIC_RIGHTS),
    "ListTagsForResource": OnTopic(TOPIC_RIGHTS),
    "Subscribe": OnTopic(SUBSCRIBE),
    "Unsubscribe": OnTopic(SUBSCRIBE),
    "GetSubscriptionAttributes": OnTopic(SUBSCRIBE),
    "SetSubscriptionAttributes": OnTopic(SUBSCRIBE),
    "ListSubscriptionsByTopic": OnTopic(SUBSCRIBE),
    "CreateTopic": OnTopic(TOPIC_ADMIN),
    "SetTopicAttributes": OnTopic(TOPIC_ADMIN),
    "DeleteTopic": OnTopic(TOPIC_ADMIN),
    "TagResource": OnTopic(TOPIC_ADMIN),
    "UntagResource": OnTopic(TOPIC_ADMIN),
    "ListTopics": OnDeployment.ANY_RIGHT,
    "ListSubscriptions": OnDeployment.ANY_RIGHT,
    "ListQueues": OnDeployment.ANY_RIGHT,
    "DescribeQueues": OnDeployment.ANY_RIGHT,
    "ListRecentTasks": OnDeployment.ANY_RIGHT,
    "GetCallerRights": OnDeployment.ANY_RIGHT,
    "CreateKey": OnDeployment.OWNER,
    "ListKeys": OnDeployment.OWNER,
    "RevokeKey": OnDeployment.OWNER,
    "AddGrant": OnDeployment.OWNER,
    "ListGrants": OnDeployment.OWNER,
    "RevokeGrant": OnDeployment.OWNER,
}

QUEUE_RULES = {action: rule for action, rule in RULES.items() if isinstance(rule, OnQueue)}
TOPIC_RULES = {action: rule for action, rule in RULES.items() if isinstance(rule, OnTopic)}
# These actions are on a queue, unless the request names a topic instead.
EITHER_RULES = {
    "PutCronJob": OnTopic(TOPIC_ADMIN),
    "ListCronJobs": OnTopic(SUBSCRIBE),
    "PauseCronJob": OnTopic(TOPIC_ADMIN),
    "ResumeCronJob": OnTopic(TOPIC_ADMIN),
    "DeleteCronJob": OnTopic(TOPIC_ADMIN),
}


def names_in_policies(action: str) -> tuple[str, ...]:
    """The action's own name, and those of the actions that it counts as."""
    wider = QUEUE_RULES[action].counts_as
    return (action, *names_in_policies(wider)) if wider else (action,)
