"""A webhook whose secret is being rotated, and whose endpoint has failed."""

from base64 import b64encode
from random import Random

from rowq.access.issued_keys import fixed_root
from rowq.pump.consumers import Consumers
from rowq.webhooks import AddressPolicy, WebhookRecords, Webhooks, WebhookSettings
from tests.stored_data.declaring import ROOT

NAME = "posted"
URL, HEADERS = "https://app.test/hook?from=rowq", {"Authorization": "Bearer token"}
OLD, NEW = (f"whsec_{b64encode(24 * each).decode()}" for each in (b"o", b"n"))


async def fill(engine):
    await engine.create_queue(NAME, {}, {})
    webhooks = Webhooks(engine, fixed_root(ROOT), AddressPolicy(), Consumers(engine, Random(0)))
    await webhooks.put(NAME, WebhookSettings(url=URL, timeout_s=5, headers=HEADERS, secret=OLD))
    await webhooks.rotate(NAME, NEW)
    await WebhookRecords(engine).save_health(await webhooks.get(NAME), {"failures": 2})


async def check(engine):
    webhook = await WebhookRecords(engine).find(NAME)
    assert (webhook.timeout_s, webhook.health.failures) == (5, 2)
    credentials = webhook.decrypt(ROOT)
    assert (credentials.url, credentials.headers) == (URL, HEADERS)
    assert credentials.secrets_at(engine.clock.now_ms()) == [NEW, OLD]
