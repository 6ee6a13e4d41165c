"""The direct transport, which runs the engine in this process against the tables."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import NoReturn

import boto3

from rowq.access import EVERYTHING, AccessError, Caller, LoopbackAuthenticator, Request
from rowq.client import errors
from rowq.client.loop_thread import LoopThread
from rowq.client.transport import TRANSACT, Members
from rowq.engine import (
    Engine,
    Outgoing,
    OwnWriteRefused,
    Publication,
    QueueError,
    TryAgain,
    UnsupportedOperation,
    topic_target,
)
from rowq.protocol import Failure, Service
from rowq.protocol.actions import BY_NAME, Call, keys_and_grants
from rowq.protocol.actions.payloads import check_payload, has_payload
from rowq.protocol.actions.publishing import publication
from rowq.protocol.actions.send_message import outgoing, sent_members
from rowq.protocol.addresses import Addresses
from rowq.protocol.outputs import write_output
from rowq.store import StoreError, UserWrite
from rowq.store.dynamodb import Denied, DynamoStore, Malformed, Missing
from rowq.store.payloads import Payloads
from rowq.store.payloads.s3 import S3Payloads
from rowq.store.resources import Resources

# IAM authorizes each call to the tables, so rowq has no rights of its own to check.
_CALLER = Caller("direct", EVERYTHING, secure=True)
_NO_REQUEST = Request("POST", "/", "", {}, b"", "https")
_DEFAULT_ADDRESSES = Addresses("http://127.0.0.1:9324", "000000000000", "us-east-1")
# These need the deployment's secrets, or its state machine.
_ENDPOINT_ONLY = {
    *keys_and_grants.ACTIONS,
    "StartMessageMoveTask",
    "StartSelectiveMoveTask",
    "StartReplayTask",
    "StartCancelTask",
}
_WHAT_IS_GRANTED = (
    "grant_direct_access lets a role send to a queue or consume from it, and put to the "
    "dead-letter queue that it is told of. Such a role cannot change a queue, or keep one with "
    "IdleExpirySeconds alive. Its own tables need a grant of their own. To publish, it needs "
    "direct access to the topic, and to each queue that gets a copy."
)


class DirectService:
    """Runs the API's actions on `engine`, on the caller's event loop.

    `addresses` is used only to build the URLs and ARNs in responses.
    """

    def __init__(self, engine: Engine, addresses: Addresses, payloads: Payloads | None) -> None:
        self._engine = engine
        self._addresses = addresses
        self._service = Service(
            engine,
            LoopbackAuthenticator(),
            account=addresses.account,
            region=addresses.region,
            check_kms_key=_reject_kms_key,
            payloads=payloads,
        )

    async def call(self, action: str, members: Members) -> Members:
        try:
            if action == TRANSACT:
                return await self._transact(members)
            call = self._prepared(action, members)
            operation, run = BY_NAME[action]
            result = await run(call) or {}
            return write_output(operation.output, result, bytes) if operation.output else {}
        except (QueueError, AccessError, StoreError, TryAgain) as error:
            raise _translated(error, members) from None

    def _prepared(self, action: str, members: Members) -> Call:
        if action not in BY_NAME:
            raise errors.InvalidRequest(f"The API has no action {action}.", "InvalidAction")
        if action in _ENDPOINT_ONLY:
            raise UnsupportedOperation(f"{action} needs an endpoint. Connect without direct=True.")
        operation = BY_NAME[action].operation
        if unknown := members.keys() - operation.input.members.keys():
            raise errors.InvalidRequest(f'Unknown parameter in input: "{min(unknown)}".')
        return self._service.prepare(operation, members, _CALLER, self._addresses, _NO_REQUEST)

    async def _transact(self, members: Members) -> Members:
        sends: dict[str, list[Outgoing]] = defaultdict(list)
        deletes: dict[str, list[str]] = defaultdict(list)
        publishes: dict[str, list[Publication]] = defaultdict(list)
        positions = []
        for send in members["Sends"]:
            if "TopicArn" in send:
                call = self._prepared("Publish", send)
                positions.append((topic_target(call.topic), len(publishes[call.topic])))
                publishes[call.topic].append(publication(call, call.input))
                continue
            call = self._prepared("SendMessage", send)
            message = outgoing(call, call.input)
            positions.append((call.queue, len(sends[call.queue])))
            sends[call.queue].append(
                await check_payload(call, message) if has_payload(message) else message
            )
        for delete in members["Deletes"]:
            call = self._prepared("DeleteMessage", delete)
            deletes[call.queue].append(call.input["ReceiptHandle"])
        writes = [UserWrite(write) for write in members["Writes"]]
        by_queue = await self._engine.transact(
            sends=sends, publishes=publishes, deletes=deletes, writes=writes, sender_id=_CALLER.id
        )
        return {"Sent": [sent_members(by_queue[queue][index]) for queue, index in positions]}


class DirectTransport:
    """Runs `engine` on its own event loop. Nothing else may use that engine meanwhile."""

    def __init__(
        self,
        engine: Engine,
        addresses: Addresses = _DEFAULT_ADDRESSES,
        *,
        payloads: Payloads | None = None,
        on_close: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._service = DirectService(engine, addresses, payloads)
        self._loop = LoopThread(on_close)

    def __repr__(self) -> str:
        return "direct"

    def call(self, action: str, members: Members) -> Members:
        return self._loop.run(lambda: self._service.call(action, members))

    async def call_async(self, action: str, members: Members) -> Members:
        return await self._loop.run_async(lambda: self._service.call(action, members))

    def close(self) -> None:
        self._loop.close()


def on_tables(
    resources: Resources, session: boto3.Session, *, url_base: str, account: str
) -> DirectTransport:
    store = DynamoStore(resources, session)
    return DirectTransport(
        Engine(store, stream_counts=True),
        Addresses(url_base, account, session.region_name),
        payloads=S3Payloads(resources.bucket, session),
        on_close=store.close,
    )


async def _reject_kms_key(key_id: str) -> NoReturn:
    raise UnsupportedOperation("Only an endpoint can check a KmsMasterKeyId. Set it through one.")


def _translated(error: Exception, members: Members) -> errors.RowqError:
    """Unlike an endpoint, pass on the store's error text: the role and tables are the user's."""
    match error:
        case OwnWriteRefused():
            return errors.ConditionFailed(str(error), "ConditionFailed", error.index)
        case Denied():
            return errors.AccessDenied(f"{error} ({_WHAT_IS_GRANTED})", "AccessDenied")
        case Malformed():
            return errors.InvalidRequest(str(error), "ValidationException")
        case Missing():
            return errors.ConfigurationError(str(error))
    name, text = Failure.of(error)
    parts = [members, *members.get("Sends", ()), *members.get("Deletes", ())]
    queues = dict.fromkeys(part.get("QueueUrl") or part.get("QueueName") for part in parts)
    named = " or ".join(str(queue) for queue in queues if queue)
    return errors.from_service(name, str(error) if isinstance(error, StoreError) else text, named)
