"""`rowq serve` posts to webhooks by itself."""

import threading
from queue import SimpleQueue

import pytest

import rowq
from rowq.webhooks.signing import new_secret
from tests.behaviour.harness import PATIENCE_S
from tests.rig import docs
from tests.rig.endpoint import Response, listening
from tests.rig.loopback import HOST

ADMIN_KEY = "admin:" + "s" * 32


@pytest.fixture
def endpoint():
    with listening() as endpoint:
        endpoint.arrivals = SimpleQueue()
        endpoint.respond = lambda request: endpoint.arrivals.put(request) or Response()
        yield endpoint


def test_a_request_that_a_stop_cuts_short_is_made_again_after_a_restart(serve, tmp_path, endpoint):
    [text] = docs.snippets("guides/webhooks.md", "toml")
    (tmp_path / "queues.toml").write_text(text.replace("http://127.0.0.1:8000", endpoint.url))
    secret, stopped = new_secret(), threading.Event()
    server = serve("--queues", "queues.toml", API_KEY="the key", WEBHOOK_SECRET=secret)
    respond = endpoint.respond
    endpoint.respond = lambda request: respond(request) and stopped.wait() and b""
    with rowq.connect(server.endpoint) as client:
        client.queue("orders").send("job")
    first = endpoint.arrivals.get(timeout=PATIENCE_S)
    assert server.stop()[0] == 0
    stopped.set()

    endpoint.respond = respond
    serve()
    for request in (first, endpoint.arrivals.get(timeout=PATIENCE_S)):
        assert request.is_signed_with(secret)
        found = request.body, request.headers["x-api-key"], request.headers["rowq-receive-count"]
        assert found == ("job", "the key", "1")


def test_a_server_with_a_key_posts_to_loopback_only_while_that_is_listed(serve, endpoint):
    server = serve("--webhook-allow", HOST, ROWQ_ADMIN_KEY=ADMIN_KEY)
    with rowq.connect(server.endpoint, key=ADMIN_KEY) as client:
        orders = client.create_queue("orders")
        orders.put_webhook(endpoint.url)
        orders.send("allowed")
        endpoint.arrivals.get(timeout=PATIENCE_S)
    server.stop()

    server = serve(ROWQ_ADMIN_KEY=ADMIN_KEY)
    with rowq.connect(server.endpoint, key=ADMIN_KEY) as client:
        with pytest.raises(rowq.InvalidRequest, match="--webhook-allow"):
            client.queue("orders").put_webhook(endpoint.url)
        client.queue("orders").send("refused")
    assert "not HTTPS on a public address" in server.process.stderr.readline()
    assert endpoint.bodies == ["allowed"]
