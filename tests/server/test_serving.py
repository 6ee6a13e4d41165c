import json
import os
import signal
import socket
import subprocess
from contextlib import closing

import pytest

from rowq.protocol import MAX_REQUEST_BYTES
from tests.behaviour.clients import bodies, refused
from tests.server.raw import AUTHORIZATION


def headers(action):
    return {"Authorization": AUTHORIZATION, "X-Amz-Target": f"AmazonSQS.{action}"}


def start_long_poll(server, queue):
    connection = server.connection()
    members = {"QueueUrl": "jobs", "WaitTimeSeconds": 20}
    connection.request("POST", "/", json.dumps(members), headers("ReceiveMessage"))
    queue.counts()  # Once a later request is answered, the server has read this one.
    return connection


@pytest.mark.parametrize("environment", [{}, {"ROWQ_ADMIN_KEY": "admin:pass:word"}], ids=len)
def test_the_printed_snippet_works_when_pasted(serve, environment):
    banner = serve(**environment).banner
    assert "pass:word" not in banner
    bare = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    del bare["AWS_REGION"], bare["AWS_DEFAULT_REGION"]
    snippet = banner.partition("terminal:\n\n")[2]
    printed = subprocess.check_output(["sh", "-c", snippet], env=bare | environment, text=True)
    assert printed == "Hello, rowq\n"


def test_messages_and_leases_outlive_a_kill(serve, tmp_path):
    server = serve()
    queue = server.queue()
    queue.send("leased")
    leased = queue.receive_one(VisibilityTimeout=600)
    queue.send("waiting")
    server.stop(signal.SIGKILL)

    queue = serve("--data", tmp_path / ".rowq").queue()
    assert bodies(queue.receive()) == ["waiting"]
    queue.change_visibility(leased, 0)
    assert bodies(queue.receive()) == ["leased"]


def test_nothing_is_leased_to_a_caller_that_has_hung_up(serve):
    server = serve()
    queue = server.queue()
    with closing(start_long_poll(server, queue)) as poll:
        poll.sock.shutdown(socket.SHUT_WR)
        assert poll.sock.recv(1) == b""
    queue.send()
    message = queue.receive_one(AttributeNames=["ApproximateReceiveCount"])
    assert message["Attributes"] == {"ApproximateReceiveCount": "1"}
    assert server.stop() == (0, "")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_stop_answers_long_polls_and_exits_cleanly(serve, how):
    server = serve()
    with closing(start_long_poll(server, server.queue())) as poll:
        assert server.stop(how) == (0, "")
        response = poll.getresponse()
        assert (response.status, response.read()) == (200, b"{}")


def test_with_a_key_only_that_key_is_served_under_any_host_name(serve):
    server = serve(ROWQ_ADMIN_KEY="admin:secret")
    with refused("InvalidClientTokenId", status=403):
        server.queue()
    with refused("SignatureDoesNotMatch", status=403):
        server.queue(key=("admin", "wrong"))
    sqs = server.queue(key=("admin", "secret")).sqs
    sqs.meta.events.register(
        "before-sign", lambda request, **_: request.headers.add_header("Host", "rowq:9324")
    )
    assert sqs.list_queues()["QueueUrls"] == ["http://rowq:9324/000000000000/jobs"]


def test_without_a_key_what_a_web_page_could_send_is_refused(serve):
    with closing(serve().connection()) as connection:
        for method, sent in (
            ("GET", {}),
            ("OPTIONS", {"Origin": "http://page.test", "Access-Control-Request-Method": "POST"}),
            ("GET", {"Authorization": AUTHORIZATION, "Host": "page.test"}),
        ):
            connection.request(method, "/?Action=ListQueues", headers=sent)
            response = connection.getresponse()
            assert (response.status, b"<ErrorResponse" in response.read()) == (403, True)
            assert response.getheader("Access-Control-Allow-Origin") is None


def test_an_oversized_body_is_refused_before_it_is_read(serve):
    server = serve()
    with closing(server.connection()) as connection:
        declared = headers("SendMessage") | {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
        connection.request("POST", "/", headers=declared)
        assert connection.getresponse().status == 413
    with refused("RequestEntityTooLarge", "at most 8388608 bytes", status=413):
        server.queue().send("x" * MAX_REQUEST_BYTES)


def test_a_chunked_body_is_read_up_to_the_same_limit(serve):
    with closing(serve().connection()) as connection:
        for padding_bytes, status in ((MAX_REQUEST_BYTES - 1, 413), (MAX_REQUEST_BYTES - 2, 200)):
            chunks = iter([b"{", b" " * padding_bytes, b"}"])
            connection.request("POST", "/", chunks, headers("ListQueues"))
            response = connection.getresponse()
            response.read()
            assert response.status == status
