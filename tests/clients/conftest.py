"""`rowq serve` with a key required, and the programs of the client guides pointed at it."""

import os
import sys
from pathlib import Path

import pytest

from tests.behaviour.clients import Queue, connect
from tests.clients.gateway import throttling
from tests.clients.pages import Page
from tests.rig import loopback

# With characters that a URL must escape, as some clients take their key in one.
KEY = ("admin", "a/secret+with=signs@")


@pytest.fixture
def endpoint(tmp_path_factory):
    port = loopback.free_port()
    with loopback.serving(
        [Path(sys.executable).with_name("rowq"), "serve", "--port", str(port)],
        port,
        cwd=tmp_path_factory.mktemp("server"),
        env=os.environ | {"ROWQ_ADMIN_KEY": ":".join(KEY)},
    ):
        yield f"http://{loopback.HOST}:{port}"


@pytest.fixture
def gateway(endpoint):
    with throttling(endpoint) as gateway:
        yield gateway


@pytest.fixture
def sqs(endpoint):
    return connect(endpoint, key=KEY)


@pytest.fixture
def queue(sqs):
    """Finds a queue by its name, to see what a client left there."""
    return lambda name: Queue(sqs, sqs.get_queue_url(QueueName=name)["QueueUrl"])


@pytest.fixture
def open_page(endpoint, tmp_path):
    settings = {"ROWQ_ENDPOINT_URL": endpoint, "ROWQ_KEY_ID": KEY[0], "ROWQ_SECRET": KEY[1]}
    return lambda name, **more: Page(name, tmp_path, os.environ | settings | more)
