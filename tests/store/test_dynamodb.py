"""How the DynamoDB store reads failures, given by a server that answers from a script."""

import asyncio
import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rowq.store import (
    ConditionFailed,
    Conflict,
    Key,
    Put,
    StoreError,
    Table,
    Throttled,
    Uncertain,
    Unfinished,
    UserWrite,
)
from rowq.store.dynamodb import Denied, DynamoStore, Malformed, Missing, item_from_wire
from rowq.store.resources import Resources
from tests.rig import loopback

PRIVATE = "a user's private text"
KEY = Key(Table.VISIBILITY, "jobs#0", "a")
PUT = Put(KEY, {"body": PRIVATE})
BLOB = "15d/jobs/one"


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.requests.append((self.headers, body))
        self.wfile.write(self.server.script())

    do_GET = do_POST = do_PUT = answer  # noqa: N815


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer((loopback.HOST, 0), Scripted, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.session = loopback.Session(f"http://{loopback.HOST}:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
async def store(server):
    server.requests = []
    store = DynamoStore(Resources.named("test"), server.session)
    yield store
    await store.close()


def http(status, body, missing_bytes=0):
    headers = f"Connection: close\r\nContent-Length: {len(body) + missing_bytes}"
    return f"HTTP/1.1 {status} -\r\n{headers}\r\n\r\n{body}".encode()


def dynamodb_error(code, status=400, **members):
    error = {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": PRIVATE}
    return http(status, json.dumps(error | members))


def cancelled(*codes, **details):
    reasons = [{"Code": code, "Message": PRIVATE, **details} for code in codes]
    return dynamodb_error("TransactionCanceledException", CancellationReasons=reasons)


def s3_error(code, status):
    return http(status, f"<Error><Code>{code}</Code><Message>{PRIVATE}</Message></Error>")


async def failure_of(call, server, answer):
    server.script = lambda: answer
    with pytest.raises((StoreError, ConditionFailed)) as raised:
        await call
    assert len(server.requests) == 1
    assert PRIVATE not in "".join(traceback.format_exception(raised.value))
    return raised.value


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (dynamodb_error("ProvisionedThroughputExceededException"), Throttled),
        (dynamodb_error("ThrottlingException"), Throttled),
        (dynamodb_error("RequestLimitExceeded"), Throttled),
        (dynamodb_error("TransactionConflictException"), Conflict),
        (dynamodb_error("ReplicatedWriteConflictException"), Conflict),
        (dynamodb_error("InternalServerError", 500), Uncertain),
        (http(503, "<html><body>Service Unavailable</body></html>"), Uncertain),
        (http(200, '{"Attributes":', missing_bytes=9), Uncertain),
        (b"", Uncertain),
        (dynamodb_error("ValidationException"), Malformed),
        (dynamodb_error("UnrecognizedClientException"), Denied),
    ],
    ids=range(11),
)
async def test_a_write_is_tried_once_and_its_failure_classed(store, server, answer, expected):
    assert type(await failure_of(store.write(PUT), server, answer)) is expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (cancelled("None", "TransactionConflict"), Conflict),
        (cancelled("ThrottlingError", "None"), Throttled),
        (cancelled("TransactionConflict", "ProvisionedThroughputExceeded"), Throttled),
        (cancelled("ThrottlingError", "ConditionalCheckFailed"), ConditionFailed),
        (cancelled("TransactionConflict", "ValidationError"), Malformed),
        (dynamodb_error("TransactionInProgressException"), Unfinished),
    ],
    ids=range(6),
)
async def test_a_transaction_fails_by_its_reasons(store, server, answer, expected):
    call = store.transact([PUT, Put(KEY._replace(sort="b"), {})], token="the-token")
    assert type(await failure_of(call, server, answer)) is expected
    assert json.loads(server.requests[0][1])["ClientRequestToken"] == "the-token"


@pytest.mark.parametrize(
    ("code", "member"),
    [
        ("ThrottlingException", "throttlingReasons"),
        ("ProvisionedThroughputExceededException", "ThrottlingReasons"),
    ],
)
@pytest.mark.parametrize(
    ("reason", "hot"),
    [("TableWriteKeyRangeThroughputExceeded", True), ("TableWriteAccountLimitExceeded", False)],
)
async def test_a_throttle_says_whether_a_partition_is_hot(store, server, code, member, reason, hot):
    answer = dynamodb_error(code, **{member: [{"reason": reason}]})
    assert (await failure_of(store.write(PUT), server, answer)).hot_partition is hot


OWN = UserWrite({"Put": {"TableName": "orders", "Item": {"id": {"S": PRIVATE}}}})


async def test_a_users_item_of_any_type_is_left_out_of_a_failed_condition(store, server):
    item = {"price": {"N": "1.5"}, "paid": {"BOOL": True}, "notes": {"L": [{"S": PRIVATE}]}}
    answer = cancelled("None", "ConditionalCheckFailed", Item=item)
    failure = await failure_of(store.transact([PUT, OWN], token="t"), server, answer)
    assert (type(failure), failure.index, failure.item) == (ConditionFailed, 1, None)


@pytest.mark.parametrize("cause", ["incorrect data type", "key element does not match the schema"])
async def test_a_users_invalid_write_is_named_without_its_values(store, server, cause):
    answer = cancelled("None", "None", "ValidationError", Message=f"The {cause}: {PRIVATE}")
    failure = await failure_of(store.transact([PUT, OWN, OWN], token="t"), server, answer)
    assert str(failure).endswith(f"Write 1 is invalid. DynamoDB says: {cause}.")


async def test_a_throttled_transaction_may_blame_a_partition_too(store, server):
    answer = cancelled("ThrottlingError", Message="... check if you have a hot key: ...")
    assert (await failure_of(store.transact([PUT], token="t"), server, answer)).hot_partition


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (s3_error("SlowDown", 503), Throttled),
        (s3_error("KMS.ThrottlingException", 400), Throttled),
        (s3_error("InternalError", 500), Uncertain),
        (s3_error("RequestTimeout", 400), Uncertain),
        (http(206, "half", missing_bytes=4), Uncertain),
        (s3_error("NoSuchBucket", 404), Missing),
        (http(403, "<Error><Code>AccessDenied</Code></Error>"), Denied),
    ],
    ids=range(7),
)
async def test_a_blob_that_cannot_be_read_is_not_taken_for_missing(store, server, answer, expected):
    assert type(await failure_of(store.get_blob(BLOB, start=0, end=8), server, answer)) is expected


async def test_a_blob_is_sent_in_one_round_trip(store, server):
    call = store.put_blob(BLOB, b"body", expires_s=0)
    assert type(await failure_of(call, server, s3_error("SlowDown", 503))) is Throttled
    assert "Expect" not in server.requests[0][0]


async def test_a_missing_table_is_named(store, server):
    failure = await failure_of(store.get(KEY), server, dynamodb_error("ResourceNotFoundException"))
    assert "table test-visibility" in str(failure)
    assert "does not exist" in str(failure)


async def test_a_refused_connection_may_be_tried_again(nowhere):
    store = DynamoStore(Resources.named("test"), loopback.Session(nowhere))
    with pytest.raises(Uncertain):
        await store.get(KEY)
    await store.close()


async def test_reads_are_consistent(store, server):
    server.script = lambda: http(200, '{"Items": []}')
    await store.get(KEY)
    await store.range(KEY.table, KEY.partition, after="", before="~", limit=1)
    assert [json.loads(body)["ConsistentRead"] for _, body in server.requests] == [True, True]


async def test_calls_run_side_by_side(store, server):
    all_arrived = threading.Barrier(20, timeout=30)

    def answer_together():
        all_arrived.wait()
        return http(200, "{}")

    server.script = answer_together
    assert await asyncio.gather(*(store.get(KEY) for _ in range(20))) == [None] * 20


def test_a_stream_image_is_read_as_an_item():
    image = {"p": {"S": "jobs#0"}, "s": {"S": "a"}, "b": {"B": "AP8="}, "n": {"N": "-3"}}
    assert item_from_wire(image | {"t": {"S": "AP8="}}) == {"b": b"\0\xff", "n": -3, "t": "AP8="}
