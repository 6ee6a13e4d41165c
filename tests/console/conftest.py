"""The console in this process, called as its page calls it."""

import asyncio
import json
from typing import NamedTuple

import pytest

from rowq.protocol import Request
from rowq_cli.console.app import Console
from rowq_server.http.handler import BufferedBodies, Incoming

HOST = "127.0.0.1:8000"
OWN_PAGE = {"host": HOST, "origin": f"http://{HOST}", "x-rowq-console": "none"}


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Page:
    def __init__(self, app):
        self.app = app

    def request(self, method, path, body=b"", headers=None):
        """A header that is given as None is left out."""
        headers = OWN_PAGE | (headers or {})
        sent = {name: value for name, value in headers.items() if value is not None}
        request = Request(method, path, "", sent, b"", "http")

        async def receive():
            return {"type": "http.request", "body": body}

        incoming = Incoming(request, receive, BufferedBodies())
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            response = runner.run(self.app(incoming))
        return Answer(response.status, response.headers, response.body)

    def post(self, name, headers=None, /, **fields):
        return self.request("POST", f"/console/api/{name}", json.dumps(fields).encode(), headers)

    def call(self, name, /, **fields):
        answer = self.post(name, **fields)
        assert answer.status == 200, answer.body
        return answer.json

    def refusal(self, name, /, **fields):
        answer = self.post(name, **fields)
        assert answer.status >= 400
        return answer.json["kind"], answer.json["text"]


@pytest.fixture
def open_page(rowq_client):
    return lambda sessions: Page(Console(rowq_client, sessions, ""))


@pytest.fixture
def page(open_page):
    return open_page(None)


@pytest.fixture
def jobs(rowq_client):
    return rowq_client.create_queue("jobs")
