"""`Call`, the one argument that every action takes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from rowq.access import Caller, Permissions, Registry, Request
from rowq.engine import Engine, OnDisconnect, Task
from rowq.protocol.addresses import Addresses
from rowq.protocol.model import Members
from rowq.protocol.traffic import TopicTraffic, Traffic
from rowq.store.payloads import Payloads
from rowq.webhooks import Webhooks

# Raises an error if the KMS key is not the one that encrypts the queues.
CheckKmsKey = Callable[[str], Awaitable[None]]
# Arranges for a newly started move task to run in the background.
RunMove = Callable[[Task], Awaitable[None]]


@dataclass(slots=True)
class Call:
    engine: Engine
    registry: Registry
    check_kms_key: CheckKmsKey | None
    run_move: RunMove
    payloads: Payloads | None
    webhooks: Webhooks | None
    caller: Caller
    permissions: Permissions
    action: str
    # Actions must use this name, because the caller's rights were checked on it. It may be empty.
    queue: str
    # The request's members. Required ones are present, and each has the right type.
    input: Members = field(repr=False)
    addresses: Addresses
    request: Request
    on_disconnect: OnDisconnect | None
    # The topic that the request is about, if any. The caller's rights were checked on it.
    topic: str = ""
    # An action that sends, receives or deletes sets this, for the metrics.
    traffic: Traffic | None = None
    topic_traffic: TopicTraffic | None = None


# An action's implementation. It returns the members of the result, if there is one.
Run = Callable[[Call], Awaitable[Members | None]]
