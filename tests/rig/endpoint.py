"""A webhook's endpoint on loopback, which records each request."""

import threading
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook, WebhookVerificationError

from tests.rig.loopback import HOST


class Request(NamedTuple):
    target: str
    headers: Message
    body: str

    def is_signed_with(self, secret):
        try:
            Webhook(secret).verify(self.body, dict(self.headers), json_parse=False)
        except WebhookVerificationError:
            return False
        return True


class Response(NamedTuple):
    status: int = 200
    body: str = ""
    headers: tuple = ()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.requests.append(request := Request(self.path, self.headers, body))
        response = self.server.respond(request)
        with suppress(ConnectionError):
            if isinstance(response, bytes):
                self.close_connection = True
                self.wfile.write(response)
                return
            self.send_response(response.status)
            for header in [*response.headers, ("content-length", len(response.body.encode()))]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response.body.encode())

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    """`respond` is given each request. It returns a `Response`, or bytes to write as they are."""

    request_queue_size = 128

    def __init__(self):
        super().__init__((HOST, 0), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://{HOST}:{self.port}/hook"
        self.requests = []
        self.respond = lambda request: Response()

    @property
    def bodies(self):
        return [request.body for request in self.requests]


@contextmanager
def listening(tls=None):
    with Endpoint() as endpoint:
        if tls:
            endpoint.socket = tls.wrap_socket(endpoint.socket, server_side=True)
        threading.Thread(target=endpoint.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()
