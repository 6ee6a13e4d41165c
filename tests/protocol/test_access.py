"""Signatures come from botocore's own signer."""

import hashlib
import json
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from rowq.access import (
    EVERYTHING,
    AccessKey,
    KeyAuthenticator,
    LoopbackAuthenticator,
    Request,
    TrustedNetworkAuthenticator,
)
from rowq.protocol import Service

KEY = AccessKey("ROWQKEY", "se/cr+et", EVERYTHING)
TARGET = {"X-Amz-Target": "AmazonSQS.SendMessage"}
SEND = b'{"QueueUrl": "jobs", "MessageBody": "hello"}'
MISMATCH = (403, "SignatureDoesNotMatch")
INCOMPLETE = (400, "IncompleteSignature")
SERVED = (200, None)


def signed(url="https://queue.test/", *, key=KEY, scope=("sqs", "eu-west-1"), **request):
    request = AWSRequest(url=url, **{"method": "POST", "headers": TARGET, "data": SEND} | request)
    SigV4Auth(Credentials(key.id, key.secret), *scope).add_auth(request)
    prepared = request.prepare()
    parts = urlsplit(prepared.url)
    headers = {name.lower(): value for name, value in prepared.headers.items()}
    headers["host"] = parts.netloc
    return Request(prepared.method, parts.path, parts.query, headers, prepared.body or b"", "https")


def with_headers(request, changes):
    headers = {**request.headers, **changes}
    return replace(request, headers={name: value for name, value in headers.items() if value})


def service_with(wire, authenticator):
    return Service(wire.engine, authenticator, account="123456789012", region="eu-west-1")


async def find_key(key_id):
    return KEY if key_id == KEY.id else None


@pytest.fixture
def keyed(wire, clock):
    return service_with(wire, KeyAuthenticator(find_key, clock, region="eu-west-1"))


@pytest.fixture
def loopback(wire):
    return service_with(wire, LoopbackAuthenticator())


async def outcome(service, request):
    response = await service.handle(request)
    return response.status, response.error


async def test_the_keys_id_becomes_the_sender_id(wire, keyed):
    assert await outcome(keyed, signed()) == SERVED
    (message,) = await wire.receive(AttributeNames=["SenderId"])
    assert message["Attributes"] == {"SenderId": KEY.id}


@pytest.mark.parametrize("path", ["", "/", "/123456789012/jobs", "//a//b/", "/a%20b/%C3%A9", "/$a"])
async def test_a_path_is_verified_as_sent_and_as_api_gateway_decodes_it(keyed, path):
    request = signed(f"https://queue.test:8443{path}")
    assert await outcome(keyed, request) == SERVED
    assert await outcome(keyed, replace(request, path=unquote(request.path))) == SERVED


async def test_a_query_string_is_signed(keyed):
    parameters = {"QueueUrl": "jobs", "MessageBody": "a b+é~*/=&", "Action": "SendMessage", "E": ""}
    request = signed(method="GET", headers={}, data=None, params=parameters)
    assert await outcome(keyed, request) == SERVED
    assert await outcome(keyed, replace(request, query=f"{request.query}&a=b")) == MISMATCH


async def test_further_signed_headers_count_whatever_their_spacing(keyed):
    request = signed(headers=TARGET | {"X-Note": "a   b", "X-Amz-Security-Token": "t"})
    assert await outcome(keyed, request) == SERVED
    assert await outcome(keyed, with_headers(request, {"x-note": "a c"})) == MISMATCH
    assert await outcome(keyed, with_headers(request, {"x-note": None})) == MISMATCH


async def test_any_change_after_signing_is_refused_and_does_nothing(wire, keyed):
    request = signed()
    for changed in (
        replace(request, body=SEND.replace(b"hello", b"HELLO")),
        replace(request, method="PUT"),
        replace(request, path="/other"),
        replace(request, query="a=b"),
        with_headers(request, {"host": "other.test"}),
        with_headers(request, {"x-amz-target": "AmazonSQS.PurgeQueue"}),
        with_headers(request, {"x-amz-target": None}),
    ):
        assert await outcome(keyed, changed) == MISMATCH
    assert await wire.receive() == []


async def test_a_claimed_payload_hash_is_not_trusted(keyed):
    honest = signed(headers=TARGET | {"X-Amz-Content-SHA256": hashlib.sha256(SEND).hexdigest()})
    assert await outcome(keyed, honest) == SERVED
    assert await outcome(keyed, replace(honest, body=SEND + b" ")) == MISMATCH
    unsigned = signed(headers=TARGET | {"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD"})
    assert await outcome(keyed, unsigned) == MISMATCH


async def test_the_action_and_the_host_must_be_signed(keyed):
    request = with_headers(signed(headers={}), {"x-amz-target": "AmazonSQS.PurgeQueue"})
    assert await outcome(keyed, request) == INCOMPLETE
    request = signed()
    authorization = request.headers["authorization"].replace("host;", "")
    assert (
        await outcome(keyed, with_headers(request, {"authorization": authorization})) == INCOMPLETE
    )


async def test_a_wrong_key_or_scope_is_refused(keyed):
    assert await outcome(keyed, signed(key=replace(KEY, id="x"))) == (403, "InvalidClientTokenId")
    assert await outcome(keyed, signed(key=replace(KEY, secret="x"))) == MISMATCH
    assert await outcome(keyed, signed(scope=("s3", "eu-west-1"))) == MISMATCH
    assert await outcome(keyed, signed(scope=("sqs", "us-east-1"))) == MISMATCH


async def test_a_signing_key_of_another_day_is_refused(keyed):
    request = signed()
    today = request.headers["x-amz-date"][:8]
    authorization = request.headers["authorization"].replace(f"/{today}/", "/20200101/")
    response = await keyed.handle(with_headers(request, {"authorization": authorization}))
    assert json.loads(response.body)["message"].startswith("Date in Credential scope")


@pytest.mark.parametrize(
    ("minutes", "problem"), [(1, b"Signature expired"), (-1, b"Signature not yet current")]
)
async def test_a_signature_is_good_for_15_minutes_either_way(keyed, clock, minutes, problem):
    request = signed()
    clock.advance(14 * minutes * 60_000)
    assert await outcome(keyed, request) == SERVED
    clock.advance(2 * minutes * 60_000)
    response = await keyed.handle(request)
    assert (response.status, response.error) == MISMATCH
    assert problem in response.body


@pytest.mark.parametrize("date", [None, "today", "20271301T000000Z"])
async def test_a_malformed_date_is_refused(keyed, date):
    assert await outcome(keyed, with_headers(signed(), {"x-amz-date": date})) == INCOMPLETE


async def test_no_server_answers_without_something_like_a_signature(keyed, loopback):
    request = signed("http://localhost/")
    for service in (keyed, loopback):
        bare = with_headers(request, {"authorization": None})
        assert await outcome(service, bare) == (403, "MissingAuthenticationToken")
        for header in ("Basic YTpi", "AWS4-HMAC-SHA256", request.headers["authorization"] + "é"):
            changed = with_headers(request, {"authorization": header})
            assert await outcome(service, changed) == INCOMPLETE


async def test_loopback_takes_any_credentials_under_a_loopback_name_only(loopback):
    request = signed(key=AccessKey("any", "thing"), scope=("sqs", "elsewhere"))
    for host in ("localhost", "LOCALHOST:9324", "127.0.0.1:1", "127.9.8.7", "[::1]", "[::1]:9324"):
        assert await outcome(loopback, with_headers(request, {"host": host})) == SERVED
    for host in ("queue.test", "localhost.test", "127.0.0.1.test:80", "0.0.0.0.test", "::1", ""):
        assert await outcome(loopback, with_headers(request, {"host": host})) == (
            403,
            "AccessDenied",
        )


@pytest.mark.parametrize("host", ["0.0.0.0", "0.0.0.0:9324", "[::]:9324"])
async def test_loopback_takes_the_wildcard_address_from_a_program_but_not_a_page(loopback, host):
    request = with_headers(signed(), {"host": host})
    assert await outcome(loopback, request) == SERVED
    for origin in ("https://page.test", f"http://{host}", "null"):
        from_a_page = with_headers(request, {"origin": origin})
        assert await outcome(loopback, from_a_page) == (403, "AccessDenied")
    unsigned = with_headers(request, {"authorization": None})
    assert await outcome(loopback, unsigned) == (403, "MissingAuthenticationToken")


@pytest.mark.parametrize("host", ["rowq:9324", "shop_rowq_1", "rowq.ci.svc.cluster.local"])
async def test_a_trusted_network_takes_any_name_from_a_program_but_not_a_page(wire, host):
    service = service_with(wire, TrustedNetworkAuthenticator())
    request = with_headers(signed(), {"host": host})
    assert await outcome(service, request) == SERVED
    # A browser sends no Origin with a GET to the page's own host.
    query = "Action=SendMessage&QueueUrl=jobs&MessageBody=hello"
    get = replace(
        with_headers(request, {"x-amz-target": None}), method="GET", query=query, body=b""
    )
    for from_a_page in (with_headers(request, {"origin": f"http://{host}"}), get):
        assert await outcome(service, from_a_page) == (403, "AccessDenied")
    assert await outcome(service, with_headers(get, {"host": "localhost"})) == SERVED
    unsigned = with_headers(request, {"authorization": None})
    assert await outcome(service, unsigned) == (403, "MissingAuthenticationToken")


@pytest.mark.parametrize(("scheme", "is_secure"), [("http", False), ("https", True)])
async def test_on_a_trusted_network_only_https_counts_as_tls(scheme, is_secure):
    caller = await TrustedNetworkAuthenticator().authenticate(replace(signed(), scheme=scheme))
    assert caller.secure == is_secure


async def test_only_loopback_takes_an_empty_key_id(loopback, keyed):
    request = signed("http://localhost/", key=SimpleNamespace(id="", secret=""))
    assert await outcome(loopback, request) == SERVED
    assert await outcome(keyed, request) == (403, "InvalidClientTokenId")


def test_a_key_does_not_show_its_secret():
    assert KEY.secret not in repr(KEY)
