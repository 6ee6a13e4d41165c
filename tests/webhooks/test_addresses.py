"""The address guard. Names are resolved by the test, and only its own server is connected to."""

import ssl
import threading
from contextlib import aclosing
from types import SimpleNamespace

import httpcore2
import pytest
import trustme

from rowq.engine import InvalidParameterValue
from rowq.pump.webhooks.http_client import HttpConnection
from rowq.pump.webhooks.reply import NoReply
from rowq.webhooks import AddressPolicy, Url
from rowq.webhooks.addresses import LOOPBACK
from tests.rig.endpoint import Response, listening
from tests.rig.loopback import HOST

PUBLIC = "93.184.216.34"
NOT_PUBLIC = [
    *["0.0.0.0", "10.0.0.1", "100.64.0.1", "127.0.0.1", "169.254.169.254", "172.16.0.1"],
    *["192.168.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00:ec2::254"],
    *["::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "ff0e::1"],
]


@pytest.fixture(autouse=True)
def network(monkeypatch):
    """It records each attempt to connect, and makes only those to a port of the test's own."""
    network, connect = SimpleNamespace(tried=[], port=None), httpcore2.AnyIOBackend.connect_tcp

    async def connect_tcp(backend, host, port, *more, **options):
        network.tried.append(host)
        if (host, port) != (HOST, network.port):
            raise httpcore2.ConnectError
        return await connect(backend, host, port, *more, **options)

    monkeypatch.setattr(httpcore2.AnyIOBackend, "connect_tcp", connect_tcp)
    return network


def connection(url, *answers, allowed=(), tls=None):
    remaining = iter(answers)

    async def resolve(host, port):
        return next(remaining)

    made = HttpConnection(Url.parse(url), AddressPolicy(allowed), resolve, tls)
    return aclosing(SimpleNamespace(post=lambda: made.post({}, b"job", 1), aclose=made.close))


@pytest.mark.parametrize("address", NOT_PUBLIC)
async def test_an_address_that_is_not_public_is_never_tried(network, address):
    async with connection("https://app.test", [address], [PUBLIC, address]) as app:
        for _ in range(2):
            with pytest.raises(NoReply, match="not HTTPS on a public address"):
                await app.post()
    assert network.tried == []
    with pytest.raises(InvalidParameterValue, match="--webhook-allow"):
        AddressPolicy().check(Url.parse(f"https://{f'[{address}]' if ':' in address else address}"))


@pytest.mark.parametrize(
    ("url", "allowed", "address", "is_tried"),
    [
        ("https://app.test", [], PUBLIC, True),
        ("https://app.test", [], "2606:2800:220:1::1", True),
        ("http://app.test", [], PUBLIC, False),
        ("http://app.test", LOOPBACK, PUBLIC, False),
        ("https://app.test", LOOPBACK, "10.0.0.1", False),
        ("http://app.test", ["10.0.0.0/24"], "10.0.0.1", True),
        ("http://app.test", ["10.0.0.0/24"], "10.0.1.1", False),
        ("http://app.test", ["APP.test"], "10.0.0.1", True),
        ("http://a.app.test", ["*.app.test"], "10.0.0.1", True),
        ("http://myapp.test", ["*.app.test", "app.test"], "10.0.0.1", False),
        ("http://app.test", ["app.test"], "169.254.169.254", False),
    ],
)
async def test_what_the_operator_lists_is_allowed(network, url, allowed, address, is_tried):
    async with connection(url, [address], allowed=allowed) as app:
        with pytest.raises(NoReply):
            await app.post()
    assert network.tried == [address] * is_tried


async def test_the_address_is_checked_at_each_connection(network, endpoint):
    network.port = endpoint.port
    endpoint.respond = lambda request: Response(headers=[("connection", "close")])
    url = f"http://app.test:{endpoint.port}"
    async with connection(url, ["::1", HOST], ["10.0.0.1"], allowed=LOOPBACK) as app:
        assert (await app.post()).status == 200
        with pytest.raises(NoReply, match="not HTTPS on a public address"):
            await app.post()
    assert network.tried == ["::1", HOST]
    assert endpoint.requests[0].headers["host"] == f"app.test:{endpoint.port}"


async def test_a_certificate_must_be_trusted_and_name_the_urls_host(network):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("app.test").configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))

    async def post(host, trust):
        url = f"https://{host}:{network.port}"
        async with connection(url, [HOST], allowed=LOOPBACK, tls=trust) as app:
            return await app.post()

    with listening(tls) as endpoint:
        network.port = endpoint.port
        with pytest.raises(NoReply, match="Hostname mismatch"):
            await post("other.test", trusting)
        with pytest.raises(NoReply, match="issuer certificate"):
            await post("app.test", None)
        assert (await post("app.test", trusting)).status == 200
    assert endpoint.bodies == ["job"]


async def test_a_request_ends_at_its_timeout(network, endpoint):
    network.port, finished = endpoint.port, threading.Event()
    endpoint.respond = lambda request: finished.wait() and b""
    async with connection(endpoint.url, [HOST], allowed=LOOPBACK) as app:
        with pytest.raises(NoReply, match="did not respond within the timeout"):
            await app.post()
    finished.set()


@pytest.mark.parametrize(
    "url",
    [
        *["app.test", "ftp://app.test", "https://", "https://app.test:0", "https://app.test:99999"],
        *["https://a:b@app.test", "https://app.test\\@other.test", "https://app.test/a\r\nb: c"],
        *["https://2130706433", "https://0x7f.1", "https://127.1", "https://[fe80::1%25eth0]"],
        *["https://localhost", "https://a.localhost.", "http://app.test", "https://é.test"],
    ],
)
def test_a_url_that_cannot_be_used_is_refused_at_once(url):
    with pytest.raises(InvalidParameterValue, match="URL cannot be used"):
        AddressPolicy().check(Url.parse(url))
