"""Storing a webhook's health, for GetWebhook and for other pumps, with few writes."""

from rowq.engine import Engine
from rowq.webhooks import Health, Webhook, WebhookRecords

# While requests keep succeeding, or keep failing, the stored times lag by up to this much.
STEADY_MS = 10_000
# A change from one to the other is stored sooner.
CHANGED_MS = 1_000


class HealthWriter:
    def __init__(self, engine: Engine, webhook: Webhook) -> None:
        self._engine = engine
        self._webhook = webhook
        self._saved = webhook.health
        self._saved_ms = 0

    async def save(self, health: Health, *, is_last: bool = False) -> None:
        """A failure is reported, and does not affect the delivery."""
        saved, now_ms = self._saved, self._engine.clock.now_ms()
        has_changed = bool(health.failures) != bool(saved.failures) or health.error != saved.error
        lag_ms = max(health.succeeded_ms - saved.succeeded_ms, health.failed_ms - saved.failed_ms)
        is_due = (
            health.paused_until_ms > max(saved.paused_until_ms, now_ms) + CHANGED_MS // 2
            or lag_ms >= STEADY_MS
            or (has_changed and (is_last or now_ms >= self._saved_ms + CHANGED_MS))
            # The next pump goes on counting from here.
            or (is_last and health.failures != saved.failures)
        )
        if is_due:
            # Only what has changed is written, so as not to undo another pump's write.
            changes = {name: new for name, new in vars(health).items() if new != vars(saved)[name]}
            self._saved, self._saved_ms = Health(**vars(health)), now_ms
            writing = WebhookRecords(self._engine).save_health(self._webhook, changes)
            await self._engine.errors.attempt(
                self._webhook.queue, "save a webhook's health", writing
            )
