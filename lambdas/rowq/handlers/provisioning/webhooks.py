"""`Custom::RowqWebhook`: a queue's webhook. The template names its secrets, and holds none."""

import asyncio

from rowq.handlers.provisioning import Change, InvalidResource, Settings
from rowq.handlers.shared.runtime import session
from rowq.handlers.shared.webhooks import webhooks
from rowq.store.lazy_client import LazyClient
from rowq.webhooks import WebhookSettings

secrets = LazyClient(lambda: session.client("secretsmanager"))


def identity(settings: Settings) -> str:
    return str(settings["queue"])


async def apply(settings: Settings, change: Change) -> None:
    wanted = WebhookSettings(
        url=await _text(settings["url"]),
        timeout_s=settings["timeout_s"],
        max_concurrency=settings["max_concurrency"],
        headers={name: await _text(value) for name, value in settings["headers"].items()},
        secret=await _text(settings["secret"]),
    )
    await webhooks.put(settings["queue"], wanted)


async def remove(settings: Settings, change: Change) -> None:
    await webhooks.delete(settings["queue"])


async def _text(value: str | dict[str, str]) -> str:
    """A value is either the text itself, or names the secret that holds it."""
    if isinstance(value, str):
        return value
    found = await asyncio.to_thread(secrets().get_secret_value, SecretId=value["secret"])
    if "SecretString" not in found:
        raise InvalidResource(f"The secret {value['secret']} must be text, not binary.")
    return str(found["SecretString"]).strip()
