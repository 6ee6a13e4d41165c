"""From a request to its response: authenticate, decode, authorize, act, encode."""

import logging
import traceback
from collections.abc import Callable
from itertools import count
from uuid import uuid4

from rowq.access import Authenticator, Caller, Permissions, Registry, Request
from rowq.engine import Engine, OnDisconnect, Task, TryAgain
from rowq.protocol.actions import Call, CheckKmsKey, RunMove
from rowq.protocol.addresses import QUEUE_NAME, Addresses
from rowq.protocol.authorization import authorize, queue_named_by
from rowq.protocol.errors import Failure
from rowq.protocol.inputs import read_input
from rowq.protocol.json_protocol import JsonWire
from rowq.protocol.model import Members, Operation
from rowq.protocol.outputs import write_output
from rowq.protocol.query_protocol import QueryWire
from rowq.protocol.response import Response
from rowq.store import StoreError
from rowq.store.payloads import Payloads

# Room for 1 MiB of message in which every byte is escaped as \u00XX.
MAX_REQUEST_BYTES = 8 * 1024 * 1024
TOO_LARGE = Failure(
    "RequestEntityTooLarge", f"A request body has at most {MAX_REQUEST_BYTES} bytes."
)

_REQUEST_ID = "x-amzn-requestid"
_TAKE_ROOM = frozenset({"SendMessage", "SendMessageBatch", "CreatePayloadUpload"})

_ID_STEM = str(uuid4())[:-12]

_serials = count()
log = logging.getLogger(__name__)


async def _leave_waiting(task: Task) -> None:
    """The task waits for whoever looks for those under way."""


class Service:
    """Without `check_kms_key`, a queue may name any KMS key. Without `payloads`, none is large.

    `check_room` raises `DiskFull` to refuse a send, while there is still room to drain the queues.
    ARNs name the region that the caller signed for, unless `fixed_region` keeps them in `region`.
    """

    def __init__(
        self,
        engine: Engine,
        authenticator: Authenticator,
        *,
        account: str,
        region: str,
        fixed_region: bool = False,
        registry: Registry | None = None,
        check_kms_key: CheckKmsKey | None = None,
        run_move: RunMove = _leave_waiting,
        payloads: Payloads | None = None,
        check_room: Callable[[], None] | None = None,
    ) -> None:
        self._engine = engine
        self._authenticator = authenticator
        self._account = account
        self._region = region
        self._fixed_region = fixed_region
        # Policies see one ARN for a queue, so signing for another region cannot avoid a Deny.
        self._arn_in_policies = Addresses("", account, region).arn
        self._registry = registry or Registry(engine)
        self._check_kms_key = check_kms_key
        self._run_move = run_move
        self._payloads = payloads
        self._check_room = check_room

    async def handle(self, request: Request, hung_up: OnDisconnect | None = None) -> Response:
        """Never raises. A server that can tell when its caller has gone passes `hung_up`."""
        if len(request.body) > MAX_REQUEST_BYTES:
            return error_response(request, TOO_LARGE)
        wire = _wire(request)
        request_id = _request_id()
        name, queue = None, ""
        try:
            caller = await self._authenticator.authenticate(request)
            signed_region = "" if self._fixed_region else caller.region
            addresses = Addresses.of(request, self._account, self._region, signed_region)
            (operation, run), members = wire.read()
            name = operation.name
            call = self.prepare(operation, members, caller, addresses, request, hung_up)
            queue = call.queue
            await authorize(call)
            if self._check_room and name in _TAKE_ROOM:
                self._check_room()
            result = await run(call) or {}
            if operation.output:
                result = write_output(operation.output, result)
            response = wire.answer(operation, result, request_id)
            response.headers[_REQUEST_ID] = request_id
            response.traffic = call.traffic
        except Exception as error:
            failure = Failure.of(error)
            _log_fault(error, failure, name, request_id)
            response = _refusal(wire, failure, request_id)
            # An error that was kept as a value before it was raised is in a cycle with its frames.
            error.__traceback__ = None
        response.action = name
        response.queue = queue if QUEUE_NAME.fullmatch(queue) else None
        return response

    def prepare(
        self,
        operation: Operation,
        members: Members,
        caller: Caller,
        addresses: Addresses,
        request: Request,
        hung_up: OnDisconnect | None = None,
    ) -> Call:
        """Check the members against the model, and gather what the action is given."""
        members = read_input(operation.input, members)
        return Call(
            self._engine,
            self._registry,
            self._check_kms_key,
            self._run_move,
            self._payloads,
            caller,
            Permissions(self._engine, caller, account=self._account, arn_of=self._arn_in_policies),
            operation.name,
            queue_named_by(members),
            members,
            addresses,
            request,
            hung_up,
        )


def error_response(request: Request, failure: Failure) -> Response:
    """A server's own refusal, in the request's protocol. The body need not have been read."""
    return _refusal(_wire(request), failure, _request_id())


def _request_id() -> str:
    """A UUID that is random for the process but for a serial number: `uuid4` takes far longer."""
    return f"{_ID_STEM}{next(_serials):012x}"


def _refusal(wire: JsonWire | QueryWire, failure: Failure, request_id: str) -> Response:
    response = wire.refuse(failure, request_id)
    response.headers[_REQUEST_ID] = request_id
    response.error = failure.name
    return response


def _wire(request: Request) -> JsonWire | QueryWire:
    return JsonWire(request) if "x-amz-target" in request.headers else QueryWire(request)


def _log_fault(error: Exception, failure: Failure, action: str | None, request_id: str) -> None:
    if isinstance(error, StoreError):
        log.warning("%s (request %s) failed in storage: %r", action, request_id, error)
    elif isinstance(error, TryAgain):
        log.warning("%s (request %s) ran out of steps: %s", action, request_id, error)
    elif failure.name == "InternalFailure":
        # The frames but not the exception's text, which could quote a body or a secret.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s (request %s) raised %s\n%s", action, request_id, type(error).__name__, frames)
