"""`Custom::RowqGrant`: one right of a role or user on a queue or topic. Others are kept."""

from contextlib import suppress

from rowq.access.grants import Grants
from rowq.access.principal_ids import PrincipalIds
from rowq.access.scopes import Scope
from rowq.engine import ResourceNotFoundException
from rowq.handlers.provisioning import Change, Settings
from rowq.handlers.shared.runtime import engine, session

grants = Grants(engine, PrincipalIds(session).find)


def identity(settings: Settings) -> str:
    return f"{settings['principal']} {settings['right']} {settings['queue']}"


async def apply(settings: Settings, change: Change) -> None:
    await grants.add(settings["principal"], _scope(settings))


async def remove(settings: Settings, change: Change) -> None:
    with suppress(ResourceNotFoundException):
        await grants.revoke(settings["principal"], _scope(settings))


def _scope(settings: Settings) -> Scope:
    return Scope.of({settings["right"]: [settings["queue"]]})
