"""What an action is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from rowq.access import Caller, Permissions, Registry, Request
from rowq.engine import Engine, OnDisconnect, Task
from rowq.protocol.addresses import Addresses
from rowq.protocol.model import Members
from rowq.protocol.traffic import Traffic
from rowq.store.payloads import Payloads

# Refuses a KMS key that would not protect a queue.
CheckKmsKey = Callable[[str], Awaitable[None]]
# Sees to it that a move task which has been started is run to its end.
RunMove = Callable[[Task], Awaitable[None]]


@dataclass(slots=True)
class Call:
    engine: Engine
    registry: Registry
    check_kms_key: CheckKmsKey | None
    run_move: RunMove
    payloads: Payloads | None
    caller: Caller
    permissions: Permissions
    action: str
    # The queue that the caller's rights were checked on, so the one to act on. It may be empty.
    queue: str
    # Already checked against the model: required members are there, and each has its type.
    input: Members = field(repr=False)
    addresses: Addresses
    request: Request
    hung_up: OnDisconnect | None
    # For the action to set, if it sends, receives or deletes.
    traffic: Traffic | None = None


# Returns the members of the operation's output, if it has one.
Run = Callable[[Call], Awaitable[Members | None]]
