"""A queue's webhook. Putting one returns a secret, so the page cannot do that."""

import rowq
from rowq_cli.console.calls.call import QueueCall, epoch_ms


class DeleteWebhook(QueueCall):
    def on(self, queue: rowq.Queue) -> None:
        queue.delete_webhook()


def shown_webhook(webhook: rowq.Webhook) -> object:
    return {
        "origin": webhook.origin,
        "timeout_seconds": webhook.timeout.total_seconds(),
        "max_concurrency": webhook.max_concurrency,
        "header_names": webhook.header_names,
        "succeeded_ms": epoch_ms(webhook.last_success),
        "failed_ms": epoch_ms(webhook.last_failure),
        "error": webhook.last_error,
        "failures": webhook.consecutive_failures,
        "paused_until_ms": epoch_ms(webhook.paused_until),
    }
