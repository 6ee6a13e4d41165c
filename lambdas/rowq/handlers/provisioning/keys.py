"""`Custom::RowqKey`: an access key, written straight to a secret and never to CloudFormation."""

import asyncio
import json
import os
from contextlib import suppress

from rowq.access.aws_secrets import root_in_secret
from rowq.access.issued_keys import IssuedKeys
from rowq.access.scopes import Scope
from rowq.engine import ResourceNotFoundException
from rowq.handlers.provisioning import Change, Settings
from rowq.handlers.shared.runtime import engine, session
from rowq.store import Delete, Key, Put, Table

keys = IssuedKeys(engine, root_in_secret(os.environ["ROWQ_KEY_ROOT_SECRET"], session, engine.clock))
secrets = session.client("secretsmanager")


def identity(settings: Settings) -> str:
    return str(settings["secret"])


async def apply(settings: Settings, change: Change) -> None:
    """A key that is in use keeps its id and secret. One that was revoked is replaced."""
    name, scope = settings["name"], Scope.of(settings["scope"])
    if delivered := await engine.store.get(_delivery(settings)):
        with suppress(ResourceNotFoundException):
            return await keys.change(delivered["id"], name, scope)
    key, secret = await keys.create(name, scope)
    try:
        value = json.dumps({"id": key.id, "secret": secret})
        await asyncio.to_thread(
            secrets.put_secret_value, SecretId=settings["secret"], SecretString=value
        )
        await engine.store.write(Put(_delivery(settings), {"id": key.id}))
    except Exception:
        await keys.revoke(key.id)
        raise


async def remove(settings: Settings, change: Change) -> None:
    if delivered := await engine.store.get(_delivery(settings)):
        with suppress(ResourceNotFoundException):
            await keys.revoke(delivered["id"])
        await engine.store.write(Delete(_delivery(settings)))


def _delivery(settings: Settings) -> Key:
    return Key(Table.QUEUES, "#delivered", settings["secret"])
