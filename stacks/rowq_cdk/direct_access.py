"""The IAM policy that lets a role use the tables directly, for chosen queues and topics only."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from aws_cdk import Stack, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_

from rowq.engine import QUEUE_NAME, TOPIC_NAME, record_key, topic_key
from rowq.store import Table, lifetimes, payloads
from rowq_cdk.base_service import BaseService
from rowq_cdk.queue_identity import QueueIdentity
from rowq_cdk.service.base_storage import BaseStorage
from rowq_cdk.service.policy_placement import PolicyPlacement
from rowq_cdk.topic_identity import TopicIdentity


class _Permission(NamedTuple):
    actions: tuple[str, ...]
    tables: tuple[Table, ...]
    # The pattern that follows the queue's prefix in the partition keys that are allowed.
    partitions: str = "*"


# The queues table holds a queue's settings, so these permissions only read it.
_READ_RECORD = _Permission(("GetItem",), (Table.QUEUES,))
_READ_COUNTERS = _Permission(("Query",), (Table.QUEUES,))
_CHECK_RECORD = _Permission(("ConditionCheckItem",), (Table.QUEUES,))
_PUT = _Permission(("PutItem",), (Table.VISIBILITY, Table.MESSAGES))
_GET = _Permission(("GetItem",), (Table.VISIBILITY, Table.MESSAGES))
_SCAN_ROWS = _Permission(("Query",), (Table.VISIBILITY,))
_DELETE_ROWS = _Permission(("DeleteItem",), (Table.VISIBILITY,))
_CHANGE_ROWS = _Permission(("UpdateItem",), (Table.VISIBILITY,))
# FIFO groups' logs, and messages' failures.
_READ_LOGS = _Permission(("Query",), (Table.MESSAGES,))
_CHANGE_HEADS = _Permission(("UpdateItem",), (Table.MESSAGES,))
_CLAIM_IDS = _Permission(("GetItem", "PutItem"), (Table.DEDUP,))
# A cancellation frees its message's deduplication id.
_FREE_IDS = _Permission(("GetItem", "DeleteItem"), (Table.DEDUP,))
# The item that says which lanes a fair queue's tenants use. `_CLAIM_IDS` covers it for a sender.
_PLACE_TENANTS = _Permission(("GetItem", "PutItem"), (Table.DEDUP,), "*#tenants")
# A limit can be set on a live queue, so every consumer may keep to one.
_KEEP_LIMITS = _Permission(("GetItem", "Query", "UpdateItem"), (Table.DEDUP,), "limits#*")
# The heads of a standard queue's limited groups, and what `SetGroupLimits` has stored.
_USE_GROUPS = [
    _Permission(("GetItem",), (Table.MESSAGES,), "*#h*"),
    _Permission(("GetItem",), (Table.MESSAGES,), "overrides#*"),
    _CHANGE_HEADS._replace(partitions="*#h*"),
]
_READ_PAYLOAD_STATE = _Permission(("GetItem",), (Table.MESSAGES,), "payload#*")
# A payload's lifetime is stored in a tag, which both sending and reading extend.
_KEEP_PAYLOADS = ("s3:GetObjectTagging", "s3:PutObjectTagging")
# `??d/` and `???d/` cover every lifetime class, in half the characters of listing them.
_BODY_FOLDERS = sorted({re.sub(r"\d", "?", name) + "/" for name in lifetimes.DAYS})


class _Access(NamedTuple):
    always: Sequence[_Permission]
    if_fifo: Sequence[_Permission]
    on_bodies: str
    if_standard: Sequence[_Permission] = ()
    on_payloads: Sequence[str] = ()

    def permissions(self, queue: QueueIdentity) -> list[_Permission]:
        # A name that is not known until deployment may be that of a standard or a FIFO queue.
        maybe_fifo = queue.fifo or Token.is_unresolved(queue.queue_name)
        return [
            *self.always,
            *(self.if_fifo if maybe_fifo else ()),
            *(() if queue.fifo else self.if_standard),
        ]


_DEAD_LETTER = _Access(
    always=[_READ_RECORD, _PUT],
    if_fifo=[_GET, _CHANGE_HEADS],
    if_standard=[_PLACE_TENANTS, *_USE_GROUPS],
    on_bodies="s3:PutObject",
)
_SEND = _DEAD_LETTER._replace(
    always=[*_DEAD_LETTER.always, _CLAIM_IDS],
    if_standard=[_READ_PAYLOAD_STATE, *_USE_GROUPS],
    on_payloads=["s3:PutObject", *_KEEP_PAYLOADS],
)
# A send that replaces a message must find its row and delete it. Other senders may do neither.
_SEND_AND_REPLACE = _SEND._replace(always=[*_SEND.always, _GET, _DELETE_ROWS])
_CONSUME = _Access(
    always=[
        _READ_RECORD,
        _READ_COUNTERS,
        _PUT,
        _GET,
        _SCAN_ROWS,
        _DELETE_ROWS,
        _FREE_IDS,
        _KEEP_LIMITS,
    ],
    if_standard=[_PLACE_TENANTS, _CHANGE_ROWS, _READ_LOGS, _CHANGE_HEADS],
    if_fifo=[_CHECK_RECORD, _READ_LOGS, _CHANGE_HEADS, _CLAIM_IDS],
    on_bodies="s3:GetObject",
    on_payloads=["s3:GetObject", *_KEEP_PAYLOADS],
)


class _Policy:
    """One statement for each kind of permission, however many queues there are.

    A transaction can span queues, and IAM requires all of a request's keys to match one statement.
    """

    def __init__(self, service: BaseService, principal: iam.IPrincipal) -> None:
        self._placement = PolicyPlacement(principal, name=f"RowqDirect{service.node.addr[:8]}")
        self._on_tables: dict[object, tuple[iam.PolicyStatement, dict[str, None]]] = {}
        self._on_objects: dict[tuple[str, ...], iam.PolicyStatement] = {}
        service.storage.grant_requesting_cleanup(principal)
        service.storage.grant_key(principal, through="s3", actions=["Decrypt", "GenerateDataKey"])

    def allow(self, access: _Access, queue: QueueIdentity) -> None:
        # A queue name cannot contain `#` or `/`, so these prefixes never match another queue.
        prefix = record_key(queue.queue_name).partition
        self.allow_items(queue.service.storage, access.permissions(queue), prefix)
        self._allow_objects(queue, [access.on_bodies], _BODY_FOLDERS)
        if access.on_payloads:
            self._allow_objects(queue, access.on_payloads, [payloads.PREFIX])

    def allow_items(
        self, storage: BaseStorage, permissions: Sequence[_Permission], prefix: str
    ) -> None:
        for permission in permissions:
            kind = permission.actions, permission.tables
            if kind not in self._on_tables:
                statement = iam.PolicyStatement(
                    actions=[f"dynamodb:{action}" for action in permission.actions],
                    resources=[storage.tables[table].table_arn for table in permission.tables],
                )
                self._on_tables[kind] = statement, {}
                self._placement.add(statement)
            statement, keys = self._on_tables[kind]
            keys[f"{prefix}{permission.partitions}"] = None
            statement.add_condition("ForAllValues:StringLike", {"dynamodb:LeadingKeys": [*keys]})

    def _allow_objects(
        self, queue: QueueIdentity, actions: Sequence[str], folders: Sequence[str]
    ) -> None:
        objects = tuple(f"{each}{queue.queue_name}/*" for each in folders)
        if objects not in self._on_objects:
            arns = [queue.service.storage.bucket.arn_for_objects(each) for each in objects]
            self._on_objects[objects] = iam.PolicyStatement(resources=arns)
            self._placement.add(self._on_objects[objects])
        self._on_objects[objects].add_actions(*actions)


# Principals are keyed by construct path, because jsii returns a new object for each access.
_POLICIES = WeakKeyDictionary[BaseService, dict[object, _Policy]]()


def grant_direct_access(
    queue: QueueIdentity,
    grantee: iam.IGrantable,
    *,
    send: bool = False,
    consume: bool = False,
    dead_letter_queue: QueueIdentity | None = None,
) -> None:
    """Allow `rowq.connect(direct=True)`. For an imported queue, give `dead_letter_queue`."""
    if not (send or consume):
        raise ValueError("Direct access needs send=True, consume=True or both.")
    sending = _SEND_AND_REPLACE if queue.replaces_duplicates else _SEND
    needs = [(sending, queue)] * send + [(_CONSUME, queue)] * consume
    if consume and (target := dead_letter_queue or queue.dead_letter_target):
        # A consumer dead-letters messages itself.
        needs.append((_DEAD_LETTER, target))
    for _, each in needs:
        # In a policy, `*`, `?` and `${...}` are wildcards that could match other queues.
        if not (Token.is_unresolved(each.queue_name) or QUEUE_NAME.fullmatch(each.queue_name)):
            raise ValueError(f"{each.queue_name!r} is not a queue's name.")

    policy = _policy_of(queue.service, grantee)
    for access, each in needs:
        policy.allow(access, each)


def grant_direct_publishing(topic: TopicIdentity, grantee: iam.IGrantable) -> None:
    """Allow what a publish needs of the topic itself. Its queues need grants of their own."""
    name = topic.topic_name
    if not (Token.is_unresolved(name) or TOPIC_NAME.fullmatch(name)):
        raise ValueError(f"{name!r} is not a topic's name.")
    maybe_fifo = topic.fifo or Token.is_unresolved(name)
    permissions = [_READ_RECORD, *([_CLAIM_IDS] if maybe_fifo else [])]
    policy = _policy_of(topic.service, grantee)
    policy.allow_items(topic.service.storage, permissions, topic_key(name).partition)


def _policy_of(service: BaseService, grantee: iam.IGrantable) -> _Policy:
    """This also tells a function where the service is."""
    principal = grantee.grant_principal
    policies = _POLICIES.setdefault(service, {})
    owner = principal if hasattr(principal, "node") else grantee
    key = owner.node.path if hasattr(owner, "node") else owner
    if key not in policies:
        policies[key] = _Policy(service, principal)
    if isinstance(grantee, lambda_.Function):
        for name, value in direct_environment(service).items():
            grantee.add_environment(name, value)
    return policies[key]


def direct_environment(service: BaseService) -> dict[str, str]:
    """The environment variables from which `rowq.connect(direct=True)` finds the service."""
    return {
        **service.storage.environment,
        "ROWQ_ACCOUNT": Stack.of(service).account,
        "ROWQ_URL_BASE": service.endpoint,
    }
