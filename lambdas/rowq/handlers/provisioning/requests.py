"""Handling a CloudFormation request, and building its response.

Several resources may declare the same object, such as a queue. That happens whenever a construct is
renamed or moves to another stack, because the new resource is created before the old one is
deleted. So each declaration is recorded, and the object is removed only with the last one.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from rowq.engine import Engine, QueueDeletedRecently, QueueError, TryAgain
from rowq.handlers.provisioning import Change, InvalidResource, ResourceType
from rowq.store import Delete, Key, StoreError, Table, Update

log = logging.getLogger(__name__)

TYPE_PREFIX = "Custom::Rowq"
# CloudFormation deletes a resource whose creation failed. This id means there is nothing to delete.
NOT_CREATED = "not-created"

# The retries last long enough for a deleted queue's name to be usable again, and for a new IAM
# policy to take effect.
MAX_ATTEMPTS = 40
RETRY_DELAY_MS = 2_000
# A response is limited to 4,096 bytes, and its ids take up to half of that.
MAX_REASON_BYTES = 2_000

_STATE_ATTRIBUTE = "memory"

Request = dict[str, Any]
Response = dict[str, Any]


async def respond(
    engine: Engine, resource_types: Mapping[str, ResourceType], request: Request, *, within_s: float
) -> Response:
    """Never raises, because the deployment would hang without a response."""
    echoed = {name: request[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    unchanged = echoed | {"PhysicalResourceId": request.get("PhysicalResourceId", NOT_CREATED)}
    try:
        async with asyncio.timeout(within_s):
            result = await _with_retries(engine, partial(_handle, engine, resource_types, request))
        return unchanged | result | {"Status": "SUCCESS"}
    except Exception as error:
        log.exception("Failed", extra={"resource": request["LogicalResourceId"]})
        reason = str(error) if isinstance(error, QueueError | InvalidResource) else repr(error)
        return unchanged | {"Status": "FAILED", "Reason": _truncated(reason)}


def _truncated(reason: str) -> str:
    while len(json.dumps(reason)) > MAX_REASON_BYTES:
        reason = reason[: len(reason) * 3 // 4]
    return reason


async def _with_retries(engine: Engine, call: Callable[[], Awaitable[Response]]) -> Response:
    for _ in range(MAX_ATTEMPTS - 1):
        try:
            return await call()
        except (ClientError, QueueDeletedRecently, StoreError, TryAgain):
            await engine.clock.sleep(RETRY_DELAY_MS)
    return await call()


async def _handle(
    engine: Engine, resource_types: Mapping[str, ResourceType], request: Request
) -> Response:
    if request.get("PhysicalResourceId") == NOT_CREATED:
        return {}
    name = request["ResourceType"].removeprefix(TYPE_PREFIX)
    if name not in resource_types:
        raise InvalidResource(
            f"This deployment of rowq knows no {request['ResourceType']}. Upgrade it."
        )
    resource_type = resource_types[name]
    settings = json.loads(request["ResourceProperties"]["Settings"])
    identity = resource_type.identity(settings)
    # The stack's name is used and not its id, which changes if it is re-created on the same tables.
    owner = f"{request['StackId'].split('/')[1]}/{request['LogicalResourceId']}"
    record = Key(Table.QUEUES, f"#declared#{name}#{identity}", owner)

    async def save_state(state: Mapping[str, Any]) -> None:
        await engine.store.write(
            Update(record, {_STATE_ATTRIBUTE: json.dumps(state, ensure_ascii=False)})
        )

    physical_id, old = request.get("PhysicalResourceId", ""), request.get("OldResourceProperties")
    change = Change(
        stack_id=request["StackId"],
        previous=json.loads(old["Settings"]) if old else None,
        replaces="" if physical_id == identity else physical_id,
        state=json.loads((await engine.store.get(record) or {}).get(_STATE_ATTRIBUTE, "{}")),
        save_state=save_state,
    )
    if request["RequestType"] == "Delete":
        # Any other id is one that CloudFormation made up, for a creation that got no response.
        if physical_id == identity:
            await _delete_declaration(
                engine, record, partial(resource_type.remove, settings, change)
            )
        return {}

    attributes = await resource_type.apply(settings, change)
    await engine.store.write(Update(record, {"since_ms": engine.clock.now_ms()}))
    return {"PhysicalResourceId": identity, "Data": attributes or {}}


async def _delete_declaration(
    engine: Engine, record: Key, remove: Callable[[], Awaitable[None]]
) -> None:
    """Delete one resource's record, and remove the object if no other resource declares it."""

    async def remove_if_last() -> bool:
        owners = await engine.store.read(Table.QUEUES, record.partition, limit=2)
        if is_last := all(owner == record.sort for owner, _ in owners):
            await remove()
        return is_last

    # The record is deleted last, so that a repeated request still finds its saved state.
    is_removed = await remove_if_last()
    await engine.store.write(Delete(record))
    if not is_removed:
        await remove_if_last()  # The other resources may have been deleted at the same time.
