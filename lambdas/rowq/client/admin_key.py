"""Rotates a stack's admin key in Secrets Manager, without making any request fail."""

import secrets
import time
from collections.abc import Callable

import boto3

from rowq.access.aws_secrets import REFRESH_MS, STANDBY
from rowq.client.errors import Refused
from rowq.client.stacks import Stack, as_configuration_error
from rowq.client.transport import Members

# Every function rereads the secret within this time, allowing for Secrets Manager's own lag.
PROPAGATION_S = REFRESH_MS // 1000 + 5

_FAILURE = "Cannot rotate the admin key"


class AdminKeyRotation:
    def __init__(
        self, stack: str, *, profile: str | None = None, region: str | None = None
    ) -> None:
        with as_configuration_error(_FAILURE):
            self._stack = Stack(stack, boto3.Session(profile_name=profile, region_name=region))

    def begin(self, sleep: Callable[[float], object] = time.sleep) -> str:
        """Create a new admin key, and return its id. The old key keeps working until `finish`.

        Clients are given the new key only after every function has had time to accept it.
        """
        old, standby = self._read()
        if standby:
            raise Refused("A rotation is under way. Finish it before you begin another.")
        new = {"id": f"ROWQADMIN{secrets.token_hex(4).upper()}", "secret": secrets.token_hex(20)}
        self._write(old | {STANDBY: new})
        sleep(PROPAGATION_S)
        if self._read() != (old, new):
            raise Refused("Someone else changed the admin key meanwhile. It is as they left it.")
        # Fields that this release does not know stay in the secret.
        self._write(old | new | {STANDBY: {part: old[part] for part in new}})
        return new["id"]

    def finish(self) -> str:
        """Retire the other key, and return its id."""
        current, standby = self._read()
        if not standby:
            raise Refused("No rotation is under way: there is only one admin key.")
        self._write(current)
        return str(standby["id"])

    def _read(self) -> tuple[Members, Members | None]:
        with as_configuration_error(_FAILURE):
            stored = self._stack.read_admin_secret()
        standby = stored.pop(STANDBY, None)
        return stored, standby

    def _write(self, document: Members) -> None:
        with as_configuration_error(_FAILURE):
            self._stack.write_admin_secret(document)
