"""The grant that lets a role work straight on the tables, for one queue and no other."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from aws_cdk import Stack, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_

from rowq.engine import QUEUE_NAME, record_key
from rowq.store import Table, lifetimes, payloads
from rowq_cdk.base_service import BaseService
from rowq_cdk.queue_identity import QueueIdentity
from rowq_cdk.service.policy_placement import PolicyPlacement


class _Right(NamedTuple):
    actions: tuple[str, ...]
    tables: tuple[Table, ...]
    # What follows the queue's name in the partition keys that it reaches.
    partitions: str = "*"


# None of a queue's items in the queues table is written: they hold its settings.
_READ_RECORD = _Right(("GetItem",), (Table.QUEUES,))
_READ_COUNTERS = _Right(("Query",), (Table.QUEUES,))
_CHECK_RECORD = _Right(("ConditionCheckItem",), (Table.QUEUES,))
_PUT = _Right(("PutItem",), (Table.VISIBILITY, Table.MESSAGES))
_GET = _Right(("GetItem",), (Table.VISIBILITY, Table.MESSAGES))
_TAKE_ROWS = _Right(("Query", "DeleteItem"), (Table.VISIBILITY,))
_CHANGE_ROWS = _Right(("UpdateItem",), (Table.VISIBILITY,))
_READ_LOGS = _Right(("Query",), (Table.MESSAGES,))
_CHANGE_HEADS = _Right(("UpdateItem",), (Table.MESSAGES,))
_CLAIM_IDS = _Right(("GetItem", "PutItem"), (Table.DEDUP,))
# A cancellation frees its message's deduplication id.
_FREE_IDS = _Right(("GetItem", "DeleteItem"), (Table.DEDUP,))
_READ_PAYLOAD_STATE = _Right(("GetItem",), (Table.MESSAGES,), "payload#*")
# A payload's lifetime is a tag, which sending it and reading it both lengthen.
_KEEP_PAYLOADS = ("s3:GetObjectTagging", "s3:PutObjectTagging")
# `??d/` and `???d/` cover every lifetime class, in half the characters of listing them.
_BODY_FOLDERS = sorted({re.sub(r"\d", "?", name) + "/" for name in lifetimes.DAYS})


class _Use(NamedTuple):
    always: Sequence[_Right]
    if_fifo: Sequence[_Right]
    on_bodies: str
    if_standard: Sequence[_Right] = ()
    on_payloads: Sequence[str] = ()

    def rights(self, queue: QueueIdentity) -> list[_Right]:
        # A name that is not known until deployment may be of either kind.
        maybe_fifo = queue.fifo or Token.is_unresolved(queue.queue_name)
        return [
            *self.always,
            *(self.if_fifo if maybe_fifo else ()),
            *(() if queue.fifo else self.if_standard),
        ]


_DEAD_LETTER = _Use(
    always=[_READ_RECORD, _PUT], if_fifo=[_GET, _CHANGE_HEADS], on_bodies="s3:PutObject"
)
_SEND = _DEAD_LETTER._replace(
    always=[*_DEAD_LETTER.always, _CLAIM_IDS],
    if_standard=[_READ_PAYLOAD_STATE],
    on_payloads=["s3:PutObject", *_KEEP_PAYLOADS],
)
_CONSUME = _Use(
    always=[_READ_RECORD, _READ_COUNTERS, _PUT, _GET, _TAKE_ROWS, _FREE_IDS],
    if_standard=[_CHANGE_ROWS],
    if_fifo=[_CHECK_RECORD, _READ_LOGS, _CHANGE_HEADS, _CLAIM_IDS],
    on_bodies="s3:GetObject",
    on_payloads=["s3:GetObject", *_KEEP_PAYLOADS],
)


class _Policy:
    """One statement for each right, whatever the number of queues.

    IAM wants all the keys that it is shown to match one statement, and a transaction can span
    queues.
    """

    def __init__(self, service: BaseService, principal: iam.IPrincipal) -> None:
        self._placement = PolicyPlacement(principal, name=f"RowqDirect{service.node.addr[:8]}")
        self._on_tables: dict[_Right, tuple[iam.PolicyStatement, dict[str, None]]] = {}
        self._on_objects: dict[tuple[str, ...], iam.PolicyStatement] = {}
        service.storage.grant_requesting_cleanup(principal)
        service.storage.grant_key(principal, through="s3", actions=["Decrypt", "GenerateDataKey"])

    def allow(self, use: _Use, queue: QueueIdentity) -> None:
        name, storage = queue.queue_name, queue.service.storage
        # No name holds a `#` or a `/`, so these prefixes cannot reach into a longer one.
        for right in use.rights(queue):
            if right not in self._on_tables:
                statement = iam.PolicyStatement(
                    actions=[f"dynamodb:{action}" for action in right.actions],
                    resources=[storage.tables[table].table_arn for table in right.tables],
                )
                self._on_tables[right] = statement, {}
                self._placement.add(statement)
            statement, keys = self._on_tables[right]
            keys[f"{record_key(name).partition}{right.partitions}"] = None
            statement.add_condition("ForAllValues:StringLike", {"dynamodb:LeadingKeys": [*keys]})
        self._allow_objects(queue, [use.on_bodies], _BODY_FOLDERS)
        if use.on_payloads:
            self._allow_objects(queue, use.on_payloads, [payloads.PREFIX])

    def _allow_objects(
        self, queue: QueueIdentity, actions: Sequence[str], folders: Sequence[str]
    ) -> None:
        objects = tuple(f"{each}{queue.queue_name}/*" for each in folders)
        if objects not in self._on_objects:
            arns = [queue.service.storage.bucket.arn_for_objects(each) for each in objects]
            self._on_objects[objects] = iam.PolicyStatement(resources=arns)
            self._placement.add(self._on_objects[objects])
        self._on_objects[objects].add_actions(*actions)


# By the path of the principal, because jsii gives a new object each time it is asked for one.
_POLICIES = WeakKeyDictionary[BaseService, dict[object, _Policy]]()


def grant_direct_access(
    queue: QueueIdentity,
    grantee: iam.IGrantable,
    *,
    send: bool,
    consume: bool,
    dead_letter_queue: QueueIdentity | None,
) -> None:
    """A consumer moves spent messages itself, so it may also put to `dead_letter_queue`."""
    if not (send or consume):
        raise ValueError("Direct access needs send=True, consume=True or both.")
    uses = [(_SEND, queue)] * send + [(_CONSUME, queue)] * consume
    if consume and dead_letter_queue:
        uses.append((_DEAD_LETTER, dead_letter_queue))
    for _, used in uses:
        # In a policy, `*`, `?` and `${...}` would stand for other queues.
        if not (Token.is_unresolved(used.queue_name) or QUEUE_NAME.fullmatch(used.queue_name)):
            raise ValueError(f"{used.queue_name!r} is not a queue's name.")

    service, principal = queue.service, grantee.grant_principal
    policies = _POLICIES.setdefault(service, {})
    owner = principal if hasattr(principal, "node") else grantee
    key = owner.node.path if hasattr(owner, "node") else owner
    if key not in policies:
        policies[key] = _Policy(service, principal)
    for use, used in uses:
        policies[key].allow(use, used)
    if isinstance(grantee, lambda_.Function):
        for name, value in direct_environment(service).items():
            grantee.add_environment(name, value)


def direct_environment(service: BaseService) -> dict[str, str]:
    """The variables by which `rowq.connect(direct=True)` finds the service with no further call."""
    return {
        **service.storage.environment,
        "ROWQ_ACCOUNT": Stack.of(service).account,
        "ROWQ_URL_BASE": service.endpoint,
    }
