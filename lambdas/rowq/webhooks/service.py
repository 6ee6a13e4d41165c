"""Putting, reading and deleting a queue's webhook, and rotating its secret."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from rowq.access.issued_keys import ReadRoot
from rowq.engine import (
    CACHE_MS,
    Engine,
    InvalidParameterValue,
    ResourceNotFoundException,
    compare_and_swap,
)
from rowq.store import Absent, Delete, Equals, Update
from rowq.webhooks import record, signing
from rowq.webhooks.addresses import AddressPolicy, Url
from rowq.webhooks.record import Credentials, Health, Webhook, WebhookRecords
from rowq.webhooks.settings import WebhookSettings, check_range

OVERLAP_S = 86_400
MAX_OVERLAP_S = 30 * 86_400
# More than one is kept, so that a rotation that is retried does not drop the secret in use.
MAX_RETIRING_SECRETS = 5
ROOT_CHANGED = "The root secret has changed since the webhook was put. Put the webhook again."

# Takes the current webhook and its credentials, and returns the new settings and the overlap.
_Edit = Callable[[Webhook | None, Credentials | None], tuple[WebhookSettings, int | None]]


class Pumps(Protocol):
    async def check_no_filters(self, queue: str) -> None:
        """Raise an error if a push consumer deletes the messages that it does not match."""

    async def trigger(self, queue: str) -> None:
        """Have a pump started, if the queue has messages."""


class Webhooks:
    """Once a change has returned, no request is started under the old settings."""

    def __init__(
        self, engine: Engine, read_root: ReadRoot, policy: AddressPolicy, pumps: Pumps
    ) -> None:
        self.read_root = read_root
        self.policy = policy
        self._engine = engine
        self._pumps = pumps
        self._records = WebhookRecords(engine)

    async def put(self, queue: str, settings: WebhookSettings) -> str | None:
        """Create or replace the webhook, and end any pause. A secret that is kept is not returned.

        Old headers are dropped, or a caller could learn them by changing the URL to their own.
        """
        settings.check()
        self.policy.check(Url.parse(settings.url))
        await self._pumps.check_no_filters(queue)
        return await self._change(queue, lambda *_: (settings, None))

    async def get(self, queue: str) -> Webhook:
        await self._engine.queue(queue)
        if webhook := await self._records.find(queue):
            return webhook
        raise _no_webhook(queue)

    async def rotate(self, queue: str, secret: str | None, overlap_s: int = OVERLAP_S) -> str:
        """Sign with a new secret, and for `overlap_s` also with the old ones."""
        check_range("overlap, in seconds,", overlap_s, 0, MAX_OVERLAP_S)
        secret = signing.new_secret() if secret is None else secret
        signing.key_of(secret)

        def edit(webhook: Webhook | None, old: Credentials | None) -> tuple[WebhookSettings, int]:
            if webhook is None:
                raise _no_webhook(queue)
            if old is None:
                raise InvalidParameterValue(ROOT_CHANGED)
            settings = WebhookSettings(
                url=old.url,
                timeout_s=webhook.timeout_s,
                max_concurrency=webhook.max_concurrency,
                headers=old.headers,
                secret=secret,
            )
            return settings, overlap_s

        await self._change(queue, edit)
        return secret

    async def delete(self, queue: str) -> None:
        """It is not an error if the queue has no webhook."""
        if await self._engine.store.write(Delete(record.key_of(queue))):
            await self._wait_for_caches()

    async def _change(self, queue: str, edit: _Edit) -> str | None:
        engine = self._engine
        created_ms, root = (await engine.queue(queue)).created_ms, await self.read_root()
        new_secret = signing.new_secret()

        async def attempt() -> str | None:
            stored, now_ms = await self._records.stored(queue), engine.clock.now_ms()
            current = stored if stored and stored.queue_created_ms == created_ms else None
            old = current.decrypt(root) if current else None
            settings, overlap_s = edit(current, old)
            secret = settings.secret or (old.secret if old else new_secret)
            retiring = _retiring(old, secret, overlap_s, now_ms) if old else {}
            credentials = Credentials(
                url=settings.url, headers=dict(settings.headers), secret=secret, retiring=retiring
            )
            kept = current.health if current and old and old.url == settings.url else Health()
            webhook = Webhook(
                queue=queue,
                queue_created_ms=created_ms,
                revision=secrets.token_hex(8),
                modified_ms=now_ms,
                origin=Url.parse(settings.url).origin,
                timeout_s=settings.timeout_s,
                max_concurrency=settings.max_concurrency,
                header_names=" ".join(settings.headers),
                overlap_until_ms=max(retiring.values(), default=0),
                encrypted=record.encrypt(root, queue, created_ms, credentials),
                health=replace(kept, failures=0, pause_ms=0, paused_until_ms=0),
            )
            unchanged = Equals("revision", stored.revision) if stored else Absent("revision")
            # An update keeps the attributes that a later release has stored.
            await engine.store.write(
                Update(record.key_of(queue), webhook.to_item(), when=unchanged)
            )
            return secret if secret in (settings.secret, new_secret) else None

        secret = await compare_and_swap(attempt, what="the webhook", pause=engine.store.pause)
        await self._wait_for_caches()
        await self._pumps.trigger(queue)
        return secret

    async def _wait_for_caches(self) -> None:
        if self._engine.store.traits.shared:
            await self._engine.clock.sleep(CACHE_MS)


def _retiring(old: Credentials, secret: str, overlap_s: int | None, now_ms: int) -> dict[str, int]:
    """The old secrets that still sign, and until when. A given overlap also caps earlier ones."""
    end_ms = now_ms + (OVERLAP_S if overlap_s is None else overlap_s) * 1000
    earlier = {
        each: until_ms if overlap_s is None else min(until_ms, end_ms)
        for each, until_ms in old.retiring.items()
    }
    retiring = {
        each: until_ms
        for each, until_ms in (earlier | {old.secret: end_ms}).items()
        if each != secret and until_ms > now_ms
    }
    if len(retiring) > MAX_RETIRING_SECRETS:
        raise InvalidParameterValue(
            f"The webhook still signs with {MAX_RETIRING_SECRETS} old secrets. Wait until an "
            "overlap ends, or rotate with an overlap of 0."
        )
    return retiring


def _no_webhook(queue: str) -> ResourceNotFoundException:
    return ResourceNotFoundException(f"The queue {queue} has no webhook.")
