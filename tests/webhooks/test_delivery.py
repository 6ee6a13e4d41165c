"""What an endpoint receives over HTTP, and what its response does to the message."""

import json
import logging
from urllib.request import urlopen

import pytest

import rowq
from rowq.webhooks.record import key_of
from tests.rig.endpoint import Response, listening
from tests.rig.loopback import dead_end

TOKEN, KEY = "t0ken1234567890", "k3y1234567890"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('{ "a" :\t"é" }\r\n', "application/json"),
        ("😀 <b>", "text/plain; charset=utf-8"),
        ("[" * 1_000_000, "text/plain; charset=utf-8"),
    ],
    ids=["json", "text", "large"],
)
def test_a_body_is_posted_unchanged_and_signed(rowq_server, orders, endpoint, body, content_type):
    secret = orders.put_webhook(f"{endpoint.url}?a=%20b", headers={"X-Api-Key": KEY})
    sent = orders.send(body)
    rowq_server.advance(0)
    [request] = endpoint.requests
    assert (request.target, request.body) == ("/hook?a=%20b", body)
    names = ["webhook-id", "content-type", "x-api-key", "rowq-queue", "rowq-receive-count"]
    assert [request.headers[name] for name in names] == [sent.id, content_type, KEY, "orders", "1"]
    assert request.is_signed_with(secret)
    assert not request._replace(body=f"{body} ").is_signed_with(secret)
    assert list(orders.peek()) == []
    assert orders.webhook().last_success == rowq_server.now


def test_a_failure_is_recorded_retried_and_dead_lettered(rowq_server, rowq_client, endpoint):
    dead = rowq_client.create_queue("dead")
    policy = {"deadLetterTargetArn": dead.attributes("QueueArn")["QueueArn"], "maxReceiveCount": 2}
    orders = rowq_client.create_queue("orders", RedrivePolicy=policy)
    orders.put_webhook(endpoint.url)
    responses = iter(
        [Response(429), Response(500, "No such order.\0" + "x " * 50_000), b"nonsense"]
    )
    endpoint.respond = lambda request: next(responses)
    orders.send("job")
    for _ in range(4):
        rowq_server.advance(100)
    assert [each.headers["rowq-receive-count"] for each in endpoint.requests] == ["1", "1", "2"]
    first, second = (each.error for each in next(iter(dead.peek())).failures[-2:])
    assert first.startswith("The webhook responded with HTTP 500.\n\nNo such order. x x")
    assert len(first) < 1_100
    assert "did not respond in HTTP" in second == orders.webhook().last_error


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("retry_after", ["120", "Mon, 01 Feb 2027 00:02:00 GMT"])
def test_retry_after_is_heeded(rowq_server, orders, endpoint, status, retry_after):
    orders.put_webhook(endpoint.url)
    lines = [f"HTTP/1.1 {status} Later", "date: Mon, 01 Feb 2027 00:00:00 GMT"]
    response = "\r\n".join([*lines, f"retry-after: {retry_after}", "", ""]).encode()
    endpoint.respond = lambda request: response
    orders.send("job")
    for wait_s, requests in [(0, 1), (119, 1), (1, 2)]:
        rowq_server.advance(wait_s)
        assert len(endpoint.requests) == requests


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_a_failure_and_is_not_followed(rowq_server, orders, endpoint, status):
    with listening() as other:
        endpoint.respond = lambda request: Response(status, headers=[("location", other.url)])
        orders.put_webhook(endpoint.url)
        sent = orders.send("job")
        rowq_server.advance(0)
    assert other.requests == []
    [failure] = orders.get(sent.id).failures
    assert f"HTTP {status}. Redirects are not followed." in failure.error


def test_a_refused_connection_is_a_failure(rowq_server, orders):
    with dead_end() as url:
        orders.put_webhook(url)
        sent = orders.send("job")
        rowq_server.advance(0)
    [failure] = orders.get(sent.id).failures
    assert failure.error == f"Could not connect to {url}: Connection refused."


def test_a_failed_message_holds_back_only_its_own_group(rowq_server, rowq_client, endpoint):
    queue = rowq_client.create_queue("orders.fifo", ContentBasedDeduplication=True)
    queue.put_webhook(endpoint.url)
    responses = {"a1": Response(500)}
    endpoint.respond = lambda request: responses.pop(request.body, Response(204))
    for body in ["a1", "a2", "b1", "b2"]:
        queue.send(body, group_id=body[0])
    rowq_server.advance(0)
    assert sorted(endpoint.bodies) == ["a1", "b1", "b2"]
    rowq_server.advance(40)
    assert endpoint.bodies[3:] == ["a1", "a2"]


def test_a_pause_and_a_rate_limit_hold(rowq_server, orders, endpoint):
    orders.configure(RateLimit={"limit": 2, "periodSeconds": 60, "burst": 2}, Paused=True)
    orders.put_webhook(endpoint.url)
    orders.send_many(list("abcde"))
    rowq_server.advance(0)
    assert endpoint.requests == []
    orders.resume()
    for wait_s, requests in [(0, 2), (30, 3)]:
        rowq_server.advance(wait_s)
        assert len(endpoint.requests) == requests


def test_a_large_payload_comes_as_a_link(rowq_server, orders, endpoint):
    def download(request):
        with urlopen(request.headers["rowq-payload-url"]) as payload:
            downloads.append(payload.read())
        return Response()

    downloads, endpoint.respond = [], download
    orders.put_webhook(endpoint.url)
    orders.send_payload(b"a payload")
    rowq_server.advance(0)
    assert downloads == [b"a payload"]


def test_attributes_cannot_add_or_replace_a_header(rowq_server, orders, endpoint):
    secret = orders.put_webhook(endpoint.url)
    attributes = {"note": "a\r\nx-added: 1\r\n\r\n\x7f\x85é", "webhook-id": "other", "host": "a"}
    orders.send("plain")
    orders.send("described", attributes=attributes | {"long": "x" * 3_000, "data": b"\n"})
    rowq_server.advance(0)
    plain, described = endpoint.requests
    added = ["rowq-attributes", "rowq-attributes-omitted"]
    assert sorted(described.headers) == sorted([*plain.headers, *added])
    assert [json.loads(described.headers[name]) for name in added] == [
        attributes | {"data": "Cg=="},
        1,
    ]
    assert described.is_signed_with(secret)


def test_both_secrets_sign_until_the_overlap_ends(rowq_server, orders, endpoint):
    def signing_after(wait_s):
        orders.send("job")
        rowq_server.advance(wait_s)
        return [endpoint.requests[-1].is_signed_with(each) for each in secrets]

    secrets = [orders.put_webhook(endpoint.url), orders.rotate_webhook_secret(overlap=60)]
    assert (orders.webhook().overlap_ends - rowq_server.now).total_seconds() == 60
    assert signing_after(59) == [True, True]
    assert signing_after(1) == [False, True]
    secrets += [orders.rotate_webhook_secret(), orders.rotate_webhook_secret()]
    assert signing_after(86_000) == [False, True, True, True]
    secrets.append(orders.rotate_webhook_secret(overlap=0))
    assert signing_after(0) == [False, False, False, False, True]


def test_secrets_are_never_logged_or_read_back(rowq_server, orders, endpoint, caplog):
    url, headers = f"{endpoint.url}?key={KEY}", {"Authorization": f"Bearer {TOKEN}"}
    secret = orders.put_webhook(url, headers=headers)
    endpoint.respond = lambda request: Response(
        500, f"{request.target} {request.headers} {secret}", request.headers.items()[-4:]
    )
    sent = orders.send("job")
    caplog.set_level(logging.DEBUG)
    rowq_server.advance(0)
    logged, [failure] = caplog.text, orders.get(sent.id).failures
    assert "HTTP 500" in logged
    assert "rowq-queue: orders" in failure.error
    assert orders.put_webhook(url, headers=headers) is None
    stored = rowq_server._run(rowq_server.engine.store.get(key_of("orders")))
    seen = f"{logged} {failure} {orders.call('GetWebhook')} {orders.attributes()} {stored}"
    assert [each for each in (KEY, TOKEN, secret[6:]) if each in seen] == []
    rowq_server.advance(40)
    assert endpoint.requests[1].is_signed_with(secret)


def test_a_new_queue_of_the_same_name_has_no_webhook(rowq_server, rowq_client, orders, endpoint):
    orders.put_webhook(endpoint.url)
    orders.delete()
    rowq_server.advance(61)
    rowq_client.create_queue("orders").send("job")
    rowq_server.advance(0)
    assert (orders.webhook(), endpoint.requests) == (None, [])
    with pytest.raises(rowq.RowqError, match="has no webhook"):
        orders.rotate_webhook_secret()
