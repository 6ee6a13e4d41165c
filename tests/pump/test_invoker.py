"""What Lambda's answers to Invoke mean."""

import io
import json

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ConnectionClosedError, EndpointConnectionError, ReadTimeoutError
from urllib3 import HTTPResponse

from rowq.pump.failures import FunctionFailed
from rowq.pump.interfaces import NotInvoked, OutcomeUnknown
from rowq.pump.invoker import Invoker
from rowq.pump.starter import PumpRequest
from tests.rig import loopback


@pytest.fixture
def invoke(nowhere):
    async def call(answer):
        requests = []

        def send(request, **_):
            requests.append(request)
            if isinstance(answer, Exception):
                raise answer
            status, headers = answer
            body = HTTPResponse(io.BytesIO(b"{}"), preload_content=False)
            return AWSResponse(request.url, status, headers, body)

        session = loopback.Session(nowhere)
        session.events.register("before-send.lambda", send)
        try:
            return await Invoker(session, read_timeout_s=1).call("worker", b"{}")
        finally:
            assert len(requests) == 1, "a repeat could run the batch twice at once"

    return call


def error(status, code):
    return status, {"x-amzn-errortype": code}


async def test_an_answer_is_passed_on(invoke):
    assert await invoke((200, {"x-amzn-requestid": "r-1"})) == (b"{}", "r-1")


async def test_an_error_comes_with_its_request_id(invoke):
    with pytest.raises(FunctionFailed) as raised:
        await invoke((200, {"X-Amz-Function-Error": "Unhandled", "x-amzn-requestid": "r-1"}))
    assert raised.value.request_id == "r-1"


@pytest.mark.parametrize(
    ("answer", "meaning", "permanent"),
    [
        ((200, {"X-Amz-Function-Error": "Unhandled"}), FunctionFailed, None),
        (error(429, "TooManyRequestsException"), NotInvoked, False),
        (error(502, "EC2ThrottledException"), NotInvoked, False),
        (error(404, "ResourceNotFoundException"), NotInvoked, True),
        (error(403, "AccessDeniedException"), NotInvoked, True),
        (EndpointConnectionError(endpoint_url="lambda"), NotInvoked, False),
        (error(500, "ServiceException"), OutcomeUnknown, None),
        (ReadTimeoutError(endpoint_url="lambda"), OutcomeUnknown, None),
    ],
)
async def test_a_failure_says_whether_the_function_ran(invoke, answer, meaning, permanent):
    with pytest.raises(meaning) as raised:
        await invoke(answer)
    assert getattr(raised.value, "permanent", None) == permanent


async def test_a_start_is_repeated_after_a_dead_connection(nowhere, monkeypatch):
    failures = [ConnectionClosedError(endpoint_url="lambda")]

    def send(request, **_):
        if failures:
            raise failures.pop()
        started.append(json.loads(request.body)["ticket"])
        return AWSResponse(request.url, 202, {}, HTTPResponse(io.BytesIO(), preload_content=False))

    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    session, started = loopback.Session(nowhere), []
    session.events.register("before-send.lambda", send)
    await Invoker(session, read_timeout_s=1).start("pump", PumpRequest("jobs", "worker", "ticket"))
    assert started == ["ticket"]
