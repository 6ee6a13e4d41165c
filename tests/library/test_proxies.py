"""Both styles of the library, through an HTTP proxy on loopback."""

import base64
import socket
import ssl
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rowq
from tests.rig.loopback import HOST, dead_end
from tests.server.http.test_tls import self_signed

SERVICE = "queues.invalid"
USER, ESCAPED_USER = "ann:s3@cr3t", "ann:s3%40cr3t"

pytestmark = pytest.mark.parametrize("style", ["sync", "aio"], indirect=True)


class Proxy(BaseHTTPRequestHandler):
    """It answers for the service itself, so nothing is forwarded."""

    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        self.server.seen.append((self.requestline.rpartition(" ")[0], self.headers))
        self.send_response(self.server.connect_status)
        self.end_headers()
        self.close_connection = self.server.connect_status != 200
        if not self.close_connection:
            with self.server.tls.wrap_socket(self.request, server_side=True) as tunnel:
                Proxy(tunnel, self.client_address, self.server)
            self.close_connection = True

    def do_POST(self):
        self.server.seen.append((self.requestline.rpartition(" ")[0], self.headers))
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/x-amz-json-1.0")
        self.send_header("content-length", "2")
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def certificate_and_key(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"), "service", host=f"DNS:{SERVICE}")


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """The host names that a client tried to reach without the proxy. None of them resolves."""
    names, resolve = [], socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host == HOST:
            return resolve(host, *arguments, **options)
        names.append(host)
        raise socket.gaierror(socket.EAI_NONAME, "Unknown name")

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for style in ("sync", "aio"):
        monkeypatch.setattr(f"rowq.client.{style}.http.ATTEMPTS", 1)
    return names


@pytest.fixture
def proxy(monkeypatch, certificate_and_key):
    with ThreadingHTTPServer((HOST, 0), Proxy) as server:
        server.seen, server.connect_status = [], 200
        server.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        server.tls.load_cert_chain(*certificate_and_key)
        server.address = f"{HOST}:{server.server_port}"
        monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate_and_key[0]))
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://{ESCAPED_USER}@{server.address}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def call(url):
    with rowq.connect(url, key="id:secret") as client:
        return client.call("ListQueues")


def user_of(headers):
    credentials = headers.get("proxy-authorization", "").removeprefix("Basic ")
    return base64.b64decode(credentials).decode()


def test_a_plain_request_is_signed_and_sent_to_the_proxy(proxy):
    assert call(f"http://{SERVICE}") == {}
    [(request, headers)] = proxy.seen
    assert (request, user_of(headers)) == (f"POST http://{SERVICE}/", USER)
    assert headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=id/")


def test_https_uses_a_tunnel_and_neither_side_sees_the_others_credentials(proxy):
    assert call(f"https://{SERVICE}") == {}
    assert [
        (line, user_of(headers), "authorization" in headers) for line, headers in proxy.seen
    ] == [
        (f"CONNECT {SERVICE}:443", USER, False),
        ("POST /", "", True),
    ]


def test_a_proxys_address_needs_no_scheme(proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.address)
    assert call(f"http://{SERVICE}") == {}


def test_no_proxy_exempts_a_host(proxy, monkeypatch, looked_up):
    monkeypatch.setenv("NO_PROXY", ".invalid")
    with pytest.raises(rowq.Unavailable):
        call(f"https://{SERVICE}")
    assert (proxy.seen, set(looked_up)) == ([], {SERVICE})


@pytest.mark.parametrize("fault", ["refuses", "is down", "has a bad port"])
def test_a_proxys_failure_does_not_reveal_its_password(proxy, monkeypatch, fault):
    proxy.connect_status = 407
    with dead_end() as down:
        address = {"is down": down.removeprefix("http://"), "has a bad port": f"{HOST}:port"}
        url = f"http://{ESCAPED_USER}@{address.get(fault, proxy.address)}"
        monkeypatch.setenv("HTTPS_PROXY", url)
        with pytest.raises(rowq.RowqError) as raised:
            call(f"https://{SERVICE}")
    assert USER[-4:] not in "".join(traceback.format_exception(raised.value))
