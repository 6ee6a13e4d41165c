"""A shop's queues on a bad day, with something to show on every screen of the console."""

import json
from contextlib import contextmanager

from tests.rig.endpoint import Response, listening

ERRORS = (
    [
        "TimeoutError: the card network did not answer in 30 s\n\n"
        'Traceback (most recent call last):\n  File "payments/charge.py", line 41, in charge\n'
        "    response = gateway.post(order)",
    ]
    * 4
    + ["KeyError: 'currency'"] * 2
    + ["ValueError: the refund exceeds the charge"]
)
CUSTOMERS = ["acme", "globex", "initech", "umbrella"]


@contextmanager
def failing_endpoint():
    with listening() as endpoint:
        endpoint.respond = lambda _: Response(503)
        yield endpoint.url


def order(number):
    kind, customer = ["charge", "capture", "refund"][number % 3], CUSTOMERS[number % 4]
    details = {"id": 48_210 + 7 * number, "total": round(13.31 * (number % 17 + 1), 2)}
    return json.dumps({"kind": kind, "order": details, "customer": customer})


def orders(count):
    return [order(number) for number in range(count)]


def _dead_letters(client):
    dead = client.create_queue("payments-dead", MessageRetentionPeriod=1_209_600)
    policy = {"deadLetterTargetArn": dead.attributes("QueueArn")["QueueArn"], "maxReceiveCount": 2}
    payments = client.create_queue("payments", RedrivePolicy=policy, ArchiveSeconds=604_800)
    payments.send_many(orders(12))
    while received := payments.receive(10):
        payments.delete_many(received)
    errors = {}
    for number in range(23):
        sent = payments.send(order(number), attributes={"tenant": CUSTOMERS[number % 4], "v": 3})
        errors[sent.id] = ERRORS[number % len(ERRORS)]
    while dead.counts().available < len(errors):
        for message in payments.receive(10):
            message.release(error=errors[message.id])


def _limits(client):
    emails = client.create_queue("emails", MaxInFlight=5, VisibilityTimeout=3_600)
    emails.send_many(orders(140))
    emails.receive(10)
    exports = client.create_queue("exports", GroupMaxInFlight=2, VisibilityTimeout=3_600)
    for number in range(30):
        exports.send(order(number), group_id=CUSTOMERS[0 if number > 8 else number % 4])
    exports.set_group_limits("globex", paused=True)
    exports.receive(4)


def _topic(client):
    topic = client.create_topic("order-events")
    topic.subscribe("emails")
    topic.subscribe("payments", filter={"kind": ["refund"]}, filter_on_body=True)
    topic.subscribe("partner-hooks", filter={"tenant": ["acme"]})


def fill(client, webhook_url):
    hooks = client.create_queue("partner-hooks")
    hooks.put_webhook(webhook_url)
    hooks.send_many(orders(3))
    _dead_letters(client)
    _limits(client)
    reports = client.create_queue("reports", Paused=True)
    reports.send_many(orders(8))
    reports.send(order(9), delay=900)
    reports.cron.put(
        "daily-sales", "0 9 * * MON-FRI", '{"report": "sales"}', time_zone="Asia/Tokyo"
    )
    reports.cron.put("stock-check", "30 2 1 * *", '{"report": "stock"}', paused=True)
    client.create_queue("ledger.fifo").send(order(1), group_id="acme", deduplication_id="1")
    for name in ("search-index", "thumbnails"):
        client.create_queue(name)
    _topic(client)
