"""Reads the admin key, and the root secret of issued keys, from Secrets Manager."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from rowq.access.issued_keys import MIN_ROOT_CHARACTERS, ReadRoot
from rowq.access.keys import AccessKey
from rowq.access.scopes import EVERYTHING
from rowq.engine import Clock
from rowq.store import StoreError

# A changed secret takes effect within this time.
REFRESH_MS = 30_000
# While Secrets Manager fails, the last value is used for this long.
GRACE_MS = 300_000
# The pause after a failed read, when there is no earlier value to use.
RETRY_MS = 1_000

# During a rotation, this field of the admin key's secret holds the second key.
STANDBY = "standby"

SHORT_TIMEOUTS = Config(connect_timeout=2, read_timeout=2, retries={"total_max_attempts": 2})

T = TypeVar("T")

log = logging.getLogger(__name__)


class _CachedSecret(Generic[T]):
    """A cached secret. It is refreshed on a schedule, so callers cannot cause extra reads."""

    def __init__(
        self, secret_id: str, session: boto3.Session, clock: Clock, parse: Callable[[str], T]
    ) -> None:
        self._secrets = session.client("secretsmanager", config=SHORT_TIMEOUTS)
        self._secret_id = secret_id
        self._clock = clock
        self._parse = parse
        self._lock = asyncio.Lock()
        self._value: T
        self._trusted_until_ms = 0
        self._next_read_ms = 0

    async def get(self) -> T:
        async with self._lock:
            now_ms = self._clock.now_ms()
            if now_ms >= self._next_read_ms:
                await self._refresh(now_ms)
        if now_ms >= self._trusted_until_ms:
            raise StoreError(f"The secret {self._secret_id} cannot be read.")
        return self._value

    async def _refresh(self, now_ms: int) -> None:
        try:
            secret = await asyncio.to_thread(
                self._secrets.get_secret_value, SecretId=self._secret_id
            )
        except (BotoCoreError, ClientError) as error:
            log.error("The secret %s cannot be read: %s", self._secret_id, error)
        else:
            self._value = self._parse(secret.get("SecretString", ""))
            self._trusted_until_ms = now_ms + GRACE_MS
        trusted = now_ms + REFRESH_MS < self._trusted_until_ms
        self._next_read_ms = now_ms + (REFRESH_MS if trusted else RETRY_MS)


class AdminKey:
    def __init__(self, secret_id: str, session: boto3.Session, clock: Clock) -> None:
        self._secret = _CachedSecret(secret_id, session, clock, _admin_keys)

    async def find(self, key_id: str) -> AccessKey | None:
        return next((key for key in await self._secret.get() if key.id == key_id), None)


def root_in_secret(secret_id: str, session: boto3.Session, clock: Clock) -> ReadRoot:
    secret = _CachedSecret(secret_id, session, clock, str)

    async def read() -> str:
        root = await secret.get()
        if len(root) < MIN_ROOT_CHARACTERS:
            raise StoreError(f"The secret {secret_id} has under {MIN_ROOT_CHARACTERS} characters.")
        return root

    return read


def _admin_keys(text: str) -> list[AccessKey]:
    """A malformed secret gives no keys, because whoever changed it meant to retire the old key."""
    with suppress(ValueError):
        document = json.loads(text)
        current = _admin_key(document)
        return [current, _admin_key(document[STANDBY])] if STANDBY in document else [current]
    log.error('The admin key is unusable. Its secret must be {"id": "...", "secret": "..."}.')
    return []


def _admin_key(document: object) -> AccessKey:
    match document:
        case {"id": str(key_id), "secret": str(secret)}:
            return AccessKey(key_id, secret, EVERYTHING)
    raise ValueError
