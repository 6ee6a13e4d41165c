"""Stands in for an API Gateway that is over its rate limit, in front of a local server."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.rig.loopback import HOST

THROTTLED = {"content-type": "application/json"}, b'{"message":"Too Many Requests"}'


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        target = self.headers["x-amz-target"] or parse_qs(body.decode())["Action"][0]
        action = target.rpartition(".")[2]
        if action in self.server.throttled:
            status, headers, answer = self._forward(body)
        else:
            self.server.throttled.add(action)
            status, headers, answer = self.server.status, *THROTTLED
        self.send_response_only(status)
        for name, value in (
            headers | {"content-length": len(answer), "connection": "close"}
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def _forward(self, body):
        with closing(HTTPConnection(self.server.behind)) as connection:
            connection.request("POST", self.path, body, dict(self.headers))
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            return response.status, headers, response.read()


@contextmanager
def throttling(endpoint):
    """Answers the first request for each action with `status`. `throttled` holds those actions."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as gateway:
        gateway.behind, gateway.status, gateway.throttled = urlsplit(endpoint).netloc, 429, set()
        gateway.endpoint = f"http://{HOST}:{gateway.server_port}"
        threading.Thread(target=gateway.serve_forever, args=[0.01]).start()
        try:
            yield gateway
        finally:
            gateway.shutdown()
