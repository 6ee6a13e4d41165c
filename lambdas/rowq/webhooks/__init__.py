"""Webhooks as they are declared and stored. `rowq.pump.webhooks` delivers to them."""

from rowq.webhooks.addresses import AddressPolicy, Url
from rowq.webhooks.record import Credentials, Health, Webhook, WebhookRecords
from rowq.webhooks.service import Webhooks
from rowq.webhooks.settings import WebhookSettings
