"""The access keys that the service issues.

The table stores a key's id and scope, but not its secret. The secret is derived from the id and a
root secret, which is stored elsewhere. The id ends in a checksum that is also derived from the root
secret, so an invented id is rejected without reading the table.
"""

import base64
import functools
import hmac
import json
import re
import secrets
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rowq.access.cache import CachedRecords
from rowq.access.keys import AccessKey
from rowq.access.scopes import NOTHING, Scope
from rowq.engine import Engine, InvalidParameterValue, ResourceNotFoundException
from rowq.store import ConditionFailed, Delete, Exists, Item, Put, Table, Update

ISSUED_KEY_ID = re.compile(r"RQ[A-Z2-7]{24}")
MAX_NAME_CHARACTERS = 128
MIN_ROOT_CHARACTERS = 32

_CHECKSUM_CHARACTERS = 8
_PARTITION = "#keys"

# Returns the root secret. It is called for each request, so it should cache the value.
ReadRoot = Callable[[], Awaitable[str]]


class IssuedKey(NamedTuple):
    id: str
    name: str
    scope: Scope
    created_ms: int


def fixed_root(root: str) -> ReadRoot:
    async def read() -> str:
        return root

    return read


class IssuedKeys:
    def __init__(self, engine: Engine, read_root: ReadRoot) -> None:
        self._store = engine.store
        self._clock = engine.clock
        self._read_root = read_root
        self._records = CachedRecords(engine, _PARTITION, "The key", _scope_in)

    async def find(self, key_id: str) -> AccessKey | None:
        if not ISSUED_KEY_ID.fullmatch(key_id):
            return None
        root = await self._read_root()
        if not hmac.compare_digest(key_id, _with_checksum(root, key_id[:-_CHECKSUM_CHARACTERS])):
            return None
        scope = await self._records.cache.get(key_id)
        return AccessKey(key_id, _secret(root, key_id), scope) if scope.pairs else None

    async def create(self, name: str, scope: Scope) -> tuple[IssuedKey, str]:
        """Returns the key and its secret."""
        if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
            reason = f"Must be 1 to {MAX_NAME_CHARACTERS} printable characters."
            raise InvalidParameterValue.of("Name", name, reason)
        root = await self._read_root()
        key_id = _with_checksum(root, f"RQ{_base32(secrets.token_bytes(10))}")
        item = {
            "name": name,
            "scope": json.dumps(scope.by_right()),
            "created_ms": self._clock.now_ms(),
        }
        await self._records.write(Put(self._records.key(key_id), item))
        return _from_item(key_id, item), _secret(root, key_id)

    async def change(self, key_id: str, name: str, scope: Scope) -> None:
        """Replace a key's name and scope. This cannot bring back a revoked key."""
        await self._records.read(key_id)
        changes = {"name": name, "scope": json.dumps(scope.by_right())}
        update = Update(self._records.key(key_id), changes, when=Exists("scope"))
        try:
            await self._records.write(update)
        except ConditionFailed:
            raise ResourceNotFoundException("No issued key has that id.") from None

    async def page(self, after: str, limit: int) -> list[IssuedKey]:
        items = await self._store.read(Table.QUEUES, _PARTITION, after=after, limit=limit)
        return [_from_item(key_id, item) for key_id, item in items]

    async def revoke(self, key_id: str) -> None:
        key = self._records.key(key_id)
        if not (ISSUED_KEY_ID.fullmatch(key_id) and await self._store.get(key)):
            # The error does not quote the id, in case the caller pasted the secret by mistake.
            raise ResourceNotFoundException("No issued key has that id.")
        await self._records.write(Delete(key))


def _scope_in(item: Item | None) -> Scope:
    return Scope.of(json.loads(item["scope"])) if item else NOTHING


def _from_item(key_id: str, item: Item) -> IssuedKey:
    return IssuedKey(key_id, item["name"], _scope_in(item), item["created_ms"])


def _with_checksum(root: str, prefix: str) -> str:
    return prefix + _derive(root, f"check {prefix}")[:_CHECKSUM_CHARACTERS]


def _secret(root: str, key_id: str) -> str:
    return _derive(root, f"secret {key_id}")[:40].lower()


@functools.lru_cache(maxsize=256)
def _derive(root: str, purpose: str) -> str:
    return _base32(hmac.digest(root.encode(), purpose.encode(), "sha256"))


def _base32(data: bytes) -> str:
    """Base32 has only letters and digits, which are safe in URLs and shell commands."""
    return base64.b32encode(data).decode()
