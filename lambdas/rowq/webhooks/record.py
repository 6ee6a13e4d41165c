"""A webhook's item in the queues table: its settings, and how delivery is going."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from rowq.engine import Engine, QueueDoesNotExist, gather_all
from rowq.store import ConditionFailed, Delete, Equals, Item, Key, NewerFormat, Table, Update
from rowq.webhooks import encryption

# This is outside every queue's prefix, so direct access to a queue does not reach it.
PARTITION = "#webhooks"
# Raise this for a webhook with a setting that an older pump must not ignore.
FORMAT = 1
# A webhook that is newer than this is not erased, as its queue may be too new for the cache.
NEW_MS = 10_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Credentials:
    """The part of a webhook that is stored encrypted."""

    url: str
    headers: dict[str, str]
    secret: str
    # The secrets that a rotation has replaced, each with the time until which it still signs.
    retiring: dict[str, int]

    def secrets_at(self, now_ms: int) -> list[str]:
        return [self.secret, *(each for each, end_ms in self.retiring.items() if now_ms < end_ms)]


@dataclass(kw_only=True)
class Health:
    """Pumps write this. A time of zero means never."""

    succeeded_ms: int = 0
    failed_ms: int = 0
    # This never quotes a response, which may hold a message's data.
    error: str = ""
    # The number of requests that have failed since the last success.
    failures: int = 0
    # The length of the last pause since that success, from which the next one grows.
    pause_ms: int = 0
    paused_until_ms: int = 0


@dataclass(frozen=True, kw_only=True)
class Webhook:
    queue: str
    # A queue that is deleted and created again does not get the old queue's webhook.
    queue_created_ms: int
    # This is random, and changes with the settings or the secret.
    revision: str
    modified_ms: int
    origin: str
    timeout_s: int
    max_concurrency: int
    # The names are separated by spaces.
    header_names: str
    overlap_until_ms: int
    encrypted: bytes = field(repr=False)
    health: Health

    @classmethod
    def from_item(cls, queue: str, item: Item) -> "Webhook":
        if item["format"] > FORMAT:
            raise NewerFormat("The webhook", item["format"], FORMAT)
        return cls(queue=queue, health=Health(**_known(Health, item)), **_known(cls, item))

    def to_item(self) -> Item:
        item = {**vars(self), **vars(self.health), "format": FORMAT}
        return {name: value for name, value in item.items() if name not in ("queue", "health")}

    def decrypt(self, root: str) -> Credentials | None:
        """Returns None if the root secret has changed since the webhook was put."""
        context = _context(self.queue, self.queue_created_ms)
        plain = encryption.decrypt(root, context, self.encrypted)
        return Credentials(**_known(Credentials, json.loads(plain))) if plain else None


def encrypt(root: str, queue: str, queue_created_ms: int, credentials: Credentials) -> bytes:
    plain = json.dumps(asdict(credentials), separators=(",", ":")).encode()
    return encryption.encrypt(root, _context(queue, queue_created_ms), plain)


def key_of(queue: str) -> Key:
    return Key(Table.QUEUES, PARTITION, queue)


class WebhookRecords:
    """The operations that need no root secret."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.store

    async def stored(self, queue: str) -> Webhook | None:
        """Unlike `find`, this also returns a webhook whose queue has been deleted."""
        item = await self._store.get(key_of(queue))
        return Webhook.from_item(queue, item) if item else None

    async def items_between(self, first: str, last: str) -> dict[str, Item]:
        """Read many queues' webhooks, unparsed so that one in a newer format fails alone."""
        items = await self._store.read_all(
            Table.QUEUES, PARTITION, after=first[:-1], before=f"{last} "
        )
        return dict(items)

    async def find(self, queue: str) -> Webhook | None:
        webhook = await self.stored(queue)
        return webhook if webhook and await self._has_queue(webhook) else None

    async def sweep(self) -> list[Webhook]:
        """Erase the webhooks whose queues are gone, and return the others."""

        async def keep_or_erase(queue: str, item: Item) -> Webhook | None:
            webhook = Webhook.from_item(queue, item)
            if await self._has_queue(webhook):
                return webhook
            if abs(self._engine.clock.now_ms() - webhook.modified_ms) >= NEW_MS:
                await self._store.write(Delete(key_of(queue), Equals("revision", webhook.revision)))
            return None

        items = await self._store.read_all(Table.QUEUES, PARTITION)
        attempt = self._engine.errors.attempt
        found = await gather_all(
            [attempt(queue, "read a webhook", keep_or_erase(queue, item)) for queue, item in items]
        )
        return [each for each in found if isinstance(each, Webhook)]

    async def save_health(self, webhook: Webhook, changes: Item) -> None:
        """The health of a webhook that has since been changed or deleted is dropped."""
        unchanged = Equals("revision", webhook.revision)
        with suppress(ConditionFailed):
            await self._store.write(Update(key_of(webhook.queue), changes, when=unchanged))

    async def _has_queue(self, webhook: Webhook) -> bool:
        try:
            return (await self._engine.queue(webhook.queue)).created_ms == webhook.queue_created_ms
        except QueueDoesNotExist:
            return False


def _context(queue: str, queue_created_ms: int) -> str:
    return f"{queue} {queue_created_ms}"


def _known(kind: type, stored: Item) -> dict[str, Any]:
    return {each.name: stored[each.name] for each in fields(kind) if each.name in stored}
