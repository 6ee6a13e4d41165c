"""From CloudFormation's request to the answer that it waits for.

Several resources may declare one thing. That happens whenever a construct is renamed or moves to
another stack, as the new resource is created before the old one is deleted. So each is recorded,
and the thing is removed only with the last.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from rowq.engine import Engine, QueueDeletedRecently, QueueError, TryAgain
from rowq.handlers.provisioning import Change, InvalidResource, ResourceType, Settings
from rowq.store import Delete, Key, StoreError, Table, Update

log = logging.getLogger(__name__)

TYPE_PREFIX = "Custom::Rowq"
# CloudFormation deletes a resource whose creation failed. This id says that there is none.
NOT_CREATED = "not-created"

# Long enough for a deleted queue's name to come free, and for a new IAM policy to take effect.
ATTEMPTS = 40
PAUSE_MS = 2_000
# The whole answer may have 4,096 bytes, and its ids take up to half of that.
MAX_REASON_BYTES = 2_000

_MEMORY = "memory"

Request = dict[str, Any]


async def respond(
    engine: Engine, kinds: Mapping[str, ResourceType], request: Request, *, within_s: float
) -> dict[str, Any]:
    """Never raises: without an answer, the deployment would hang."""
    echoed = {name: request[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    unchanged = echoed | {"PhysicalResourceId": request.get("PhysicalResourceId", NOT_CREATED)}
    try:
        async with asyncio.timeout(within_s):
            return (
                unchanged
                | await _handle_with_retries(engine, kinds, request)
                | {"Status": "SUCCESS"}
            )
    except Exception as error:
        log.exception("Failed", extra={"resource": request["LogicalResourceId"]})
        reason = str(error) if isinstance(error, QueueError | InvalidResource) else repr(error)
        return unchanged | {"Status": "FAILED", "Reason": _truncated(reason)}


def _truncated(reason: str) -> str:
    while len(json.dumps(reason)) > MAX_REASON_BYTES:
        reason = reason[: len(reason) * 3 // 4]
    return reason


async def _handle_with_retries(
    engine: Engine, kinds: Mapping[str, ResourceType], request: Request
) -> dict[str, Any]:
    for _ in range(ATTEMPTS - 1):
        try:
            return await _handle(engine, kinds, request)
        except (ClientError, QueueDeletedRecently, StoreError, TryAgain):
            await engine.clock.sleep(PAUSE_MS)
    return await _handle(engine, kinds, request)


async def _handle(
    engine: Engine, kinds: Mapping[str, ResourceType], request: Request
) -> dict[str, Any]:
    if request.get("PhysicalResourceId") == NOT_CREATED:
        return {}
    name = request["ResourceType"].removeprefix(TYPE_PREFIX)
    if name not in kinds:
        raise InvalidResource(
            f"This deployment of rowq knows no {request['ResourceType']}. Upgrade it."
        )
    kind, settings = kinds[name], _settings(request["ResourceProperties"])
    identity = kind.identity(settings)
    # By the stack's name, which a stack that is deployed again onto the same tables keeps.
    declarer = f"{request['StackId'].split('/')[1]}/{request['LogicalResourceId']}"
    record = Key(Table.QUEUES, f"#declared#{name}#{identity}", declarer)

    async def remember(memory: Mapping[str, Any]) -> None:
        await engine.store.write(Update(record, {_MEMORY: json.dumps(memory, ensure_ascii=False)}))

    physical_id, old = request.get("PhysicalResourceId", ""), request.get("OldResourceProperties")
    change = Change(
        stack_id=request["StackId"],
        previous=_settings(old) if old else None,
        replaces="" if physical_id == identity else physical_id,
        memory=json.loads((await engine.store.get(record) or {}).get(_MEMORY, "{}")),
        remember=remember,
    )
    if request["RequestType"] == "Delete":
        # Another id is one that CloudFormation made up, for a creation that got no answer.
        if physical_id == identity:
            await _withdraw(engine, record, partial(kind.remove, settings, change))
        return {}

    attributes = await kind.apply(settings, change)
    await engine.store.write(Update(record, {"since_ms": engine.clock.now_ms()}))
    return {"PhysicalResourceId": identity, "Data": attributes or {}}


async def _withdraw(engine: Engine, record: Key, remove: Callable[[], Awaitable[None]]) -> None:
    """Delete one resource's record, and remove the thing if no other resource declares it."""

    async def remove_if_last() -> bool:
        declarers = await engine.store.read(Table.QUEUES, record.partition, limit=2)
        if is_last := all(declarer == record.sort for declarer, _ in declarers):
            await remove()
        return is_last

    # The record goes after the thing, so that a repeated request still has its memory.
    is_removed = await remove_if_last()
    await engine.store.write(Delete(record))
    if not is_removed:
        await remove_if_last()  # The other resources may have been deleted at the same time.


def _settings(properties: Mapping[str, str]) -> Settings:
    settings: Settings = json.loads(properties["Settings"])
    return settings
