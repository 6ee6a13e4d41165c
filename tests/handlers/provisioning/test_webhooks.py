from rowq.webhooks import WebhookRecords
from rowq.webhooks.signing import new_secret
from tests.handlers.cloudformation import queue


def test_a_webhook_follows_its_resource(site, secret):
    def webhook(**changes):
        settings = {"queue": "jobs", "url": "https://app.test/a", "headers": {"A": "b"}}
        limits = {"timeout_s": 30, "max_concurrency": 10}
        return settings | limits | {"secret": {"secret": secret.name}} | changes

    def stored():
        found = site.run(WebhookRecords(site.engine).find("jobs"))
        return found and found.decrypt(secret.root)

    old = secret.text = new_secret()
    site.create("Queue", queue())
    resource = site.create("Webhook", webhook(), "Hook")
    assert (stored().url, stored().headers) == ("https://app.test/a", {"A": "b"})
    new = secret.text = new_secret()
    resource.update(webhook(revision=2))
    assert stored().secrets_at(site.engine.clock.now_ms()) == [new, old]
    resource.update(webhook(url="http://app.test/a"))
    assert "webhook_allow" in resource.failure
    resource.roll_back()
    resource.delete()
    assert stored() is None
