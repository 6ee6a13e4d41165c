"""Handles one HTTP request: authenticate, decode, authorize, run the action, encode."""

import logging
import traceback
from collections.abc import Callable
from functools import partial
from uuid import uuid4

from rowq.access import Authenticator, Caller, Permissions, Registry, Request
from rowq.engine import Engine, OnDisconnect, Task, TryAgain
from rowq.protocol.actions import Call, CheckKmsKey, RunMove
from rowq.protocol.addresses import QUEUE_NAME, Addresses
from rowq.protocol.authorization import authorize, is_on_topic, requested_queue
from rowq.protocol.errors import Failure
from rowq.protocol.inputs import read_input
from rowq.protocol.json_protocol import JsonProtocol
from rowq.protocol.model import Members, Operation
from rowq.protocol.outputs import write_output
from rowq.protocol.query_protocol import QueryProtocol
from rowq.protocol.response import Response
from rowq.protocol.topic_arns import requested_topic
from rowq.store import StoreError
from rowq.store.payloads import Payloads
from rowq.webhooks import Webhooks

# This fits a message of 1 MiB in which every byte is escaped as \u00XX.
MAX_REQUEST_BYTES = 8 * 1024 * 1024
TOO_LARGE = Failure(
    "RequestEntityTooLarge", f"A request body has at most {MAX_REQUEST_BYTES} bytes."
)

_REQUEST_ID = "x-amzn-requestid"
_NEED_DISK_SPACE = frozenset(
    {"SendMessage", "SendMessageBatch", "CreatePayloadUpload", "Publish", "PublishBatch"}
)

log = logging.getLogger(__name__)


async def _leave_to_background_job(task: Task) -> None:
    """Do nothing: the background job that looks for running tasks will find this one."""


class Service:
    """The API, for any server to call.

    Without `check_kms_key`, a queue may name any KMS key. Without `payloads`, large payloads are
    not supported, and likewise for `webhooks`. `check_room` raises `DiskFull` to reject sends while
    the disk still has enough space for consumers to drain the queues. ARNs in responses name the
    region that the caller signed for, or always `region` if `fixed_region` is set.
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
        run_move: RunMove = _leave_to_background_job,
        payloads: Payloads | None = None,
        webhooks: Webhooks | None = None,
        check_room: Callable[[], None] | None = None,
    ) -> None:
        self._engine = engine
        self._authenticator = authenticator
        self._account = account
        self._region = region
        self._fixed_region = fixed_region
        # Policies always see the same ARN, so signing for another region cannot avoid a Deny.
        self._arn_in_policies = Addresses("", account, region).arn
        self._new_call = partial(
            Call, engine, registry or Registry(engine), check_kms_key, run_move, payloads, webhooks
        )
        self._check_room = check_room

    async def handle(self, request: Request, on_disconnect: OnDisconnect | None = None) -> Response:
        """Never raises. A server that can detect a disconnection passes `on_disconnect`."""
        if len(request.body) > MAX_REQUEST_BYTES:
            return error_response(request, TOO_LARGE)
        protocol = _protocol_of(request)
        request_id = str(uuid4())
        name, queue = None, ""
        try:
            caller = await self._authenticator.authenticate(request)
            signed_region = "" if self._fixed_region else caller.region
            addresses = Addresses.of(request, self._account, self._region, signed_region)
            (operation, run), members = protocol.decode_request()
            name = operation.name
            call = self.prepare(operation, members, caller, addresses, request, on_disconnect)
            queue = call.queue
            await authorize(call)
            if self._check_room and name in _NEED_DISK_SPACE:
                self._check_room()
            result = await run(call) or {}
            if operation.output:
                result = write_output(operation.output, result)
            response = protocol.encode_result(operation, result, request_id)
            response.headers[_REQUEST_ID] = request_id
            response.traffic, response.topic_traffic = call.traffic, call.topic_traffic
        except Exception as error:
            failure = Failure.of(error)
            _log_error(error, failure, name, request_id)
            response = _encode_error(protocol, failure, request_id)
            # A batch entry's error is stored in a list before it is raised, so it forms a reference
            # cycle with its frames. That would keep the request in memory.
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
        on_disconnect: OnDisconnect | None = None,
    ) -> Call:
        """Validate the request's members, and collect everything that its action needs."""
        name, members = operation.name, read_input(operation.input, members)
        return self._new_call(
            caller,
            Permissions(self._engine, caller, account=self._account, arn_of=self._arn_in_policies),
            name,
            requested_queue(members),
            members,
            addresses,
            request,
            on_disconnect,
            requested_topic(name, members) if is_on_topic(name, members) else "",
        )


def error_response(request: Request, failure: Failure, request_id: str = "") -> Response:
    """Encode an error in the request's protocol. This does not read the body."""
    return _encode_error(_protocol_of(request), failure, request_id or str(uuid4()))


def _encode_error(
    protocol: JsonProtocol | QueryProtocol, failure: Failure, request_id: str
) -> Response:
    response = protocol.encode_error(failure, request_id)
    response.headers[_REQUEST_ID] = request_id
    response.error = failure.name
    return response


def _protocol_of(request: Request) -> JsonProtocol | QueryProtocol:
    return JsonProtocol(request) if "x-amz-target" in request.headers else QueryProtocol(request)


def _log_error(error: Exception, failure: Failure, action: str | None, request_id: str) -> None:
    if isinstance(error, StoreError):
        log.warning("%s (request %s) failed in storage: %r", action, request_id, error)
    elif isinstance(error, TryAgain):
        log.warning("%s (request %s) reached a limit on its work: %s", action, request_id, error)
    elif failure.name == "InternalFailure":
        # The exception's text is not logged, because it could quote a body or a secret.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s (request %s) raised %s\n%s", action, request_id, type(error).__name__, frames)
