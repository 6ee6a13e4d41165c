"""PutWebhook, GetWebhook, DeleteWebhook and RotateWebhookSecret."""

from rowq.engine import UnsupportedOperation
from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members
from rowq.webhooks import Webhooks, WebhookSettings
from rowq.webhooks.record import Webhook
from rowq.webhooks.service import OVERLAP_S
from rowq.webhooks.settings import CONCURRENCY, TIMEOUT_S


async def put_webhook(call: Call) -> Members:
    # A webhook receives and deletes on the caller's behalf, so it must not get around a Deny.
    for action in ("ReceiveMessage", "DeleteMessage"):
        await call.permissions.require(action, call.queue)
    settings = WebhookSettings(
        url=call.input["Url"],
        timeout_s=call.input.get("TimeoutSeconds", TIMEOUT_S),
        max_concurrency=call.input.get("MaxConcurrency", CONCURRENCY),
        headers=call.input.get("Headers", {}),
        secret=call.input.get("Secret"),
    )
    return {"Secret": await _webhooks(call).put(call.queue, settings)}


async def get_webhook(call: Call) -> Members:
    webhook = await _webhooks(call).get(call.queue)
    return {"Webhook": webhook_members(webhook, call.engine.clock.now_ms())}


def webhook_members(webhook: Webhook, now_ms: int) -> Members:
    health = webhook.health

    def if_ahead(time_ms: int) -> int | None:
        return time_ms if time_ms > now_ms else None

    return {
        "Origin": webhook.origin,
        "TimeoutSeconds": webhook.timeout_s,
        "MaxConcurrency": webhook.max_concurrency,
        "HeaderNames": webhook.header_names.split(),
        "LastModifiedTimestamp": webhook.modified_ms,
        "OverlapEndTimestamp": if_ahead(webhook.overlap_until_ms),
        "LastSuccessTimestamp": health.succeeded_ms or None,
        "LastFailureTimestamp": health.failed_ms or None,
        "LastError": health.error or None,
        "ConsecutiveFailures": health.failures,
        "PausedUntilTimestamp": if_ahead(health.paused_until_ms),
    }


async def delete_webhook(call: Call) -> None:
    webhooks = _webhooks(call)
    await call.engine.queue(call.queue)
    await webhooks.delete(call.queue)


async def rotate_webhook_secret(call: Call) -> Members:
    secret, overlap_s = call.input.get("Secret"), call.input.get("OverlapSeconds", OVERLAP_S)
    return {"Secret": await _webhooks(call).rotate(call.queue, secret, overlap_s)}


def _webhooks(call: Call) -> Webhooks:
    if call.webhooks is None:
        raise UnsupportedOperation(f"{call.action} needs an endpoint. Connect without direct=True.")
    return call.webhooks
