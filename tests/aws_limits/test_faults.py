"""AWS's errors and partial results, given over HTTP to the engine with its real retries."""

import json
from collections import Counter

import pytest
from botocore.exceptions import ConnectTimeoutError, ReadTimeoutError

from rowq.engine.base import retrying_store
from rowq.handlers.http.gateway import RESPONSE_DEADLINE_MS
from rowq.store import Key, Put, Table, Throttled, Uncertain
from tests.aws_limits.strict import answer, cancelled, error, s3_error

# Kept in the row, in an item and in S3.
BODIES = ["a", "b" * 2_000, "c" * 9_000]
PUT = Put(Key(Table.MESSAGES, "jobs#", "one"), {"n": 1})
# The store's timeouts for connecting and for reading.
ATTEMPT_MS = 2_000 + 3_000


def throttled(operation, request, apply):
    if operation.endswith("Object"):
        return s3_error("SlowDown", 503)
    if operation == "TransactWriteItems":
        return cancelled("ThrottlingError")
    return error("ThrottlingException")


def in_conflict(operation, request, apply):
    if operation == "TransactWriteItems":
        return cancelled("TransactionConflict")
    is_write = operation in ("PutItem", "UpdateItem", "DeleteItem")
    return error("TransactionConflictException") if is_write else apply()


def unreachable(operation, request, apply):
    raise ConnectTimeoutError(endpoint_url=request.url)


def unanswered(operation, request, apply):
    apply()
    raise ReadTimeoutError(endpoint_url=request.url)


def failed_after_all(operation, request, apply):
    apply()
    is_s3 = operation.endswith("Object")
    return s3_error("InternalError", 500) if is_s3 else error("InternalServerError", 500)


def cut_at_a_megabyte(operation, request, apply):
    if operation != "Query":
        return apply()
    page = json.loads(apply().content)
    for first in page["Items"][:1]:
        page = {"Items": [first], "LastEvaluatedKey": {name: first[name] for name in "ps"}}
    return answer(200, json.dumps(page))


def every_other(fault):
    """Each call fails at its first attempt."""
    seen = Counter()

    def inject(operation, request, apply):
        members = {} if operation.endswith("Object") else json.loads(request.body)
        # A repeat has the same target, but may have another row id or token.
        call = operation, request.url, members.get("TableName"), str(members.get("Key"))
        seen[call] += 1
        return fault(operation, request, apply) if seen[call] % 2 else apply()

    return inject


def in_turn(*faults):
    """And then no more."""
    left = iter(faults)
    return lambda *call: next(left, lambda *_: call[2]())(*call)


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
@pytest.mark.parametrize(
    "fault", [throttled, in_conflict, unreachable, unanswered, failed_after_all, cut_at_a_megabyte]
)
async def test_a_message_lives_its_life_though_each_call_fails_once(
    aws, engine, create, send, clock, name, fault
):
    aws.fault = every_other(fault)
    await create(name)
    for body in BODIES:
        await send(name, body)
    delivered = []
    while deliveries := await engine.receive(name, limit=2):
        for each in deliveries:
            delivered.append(each.body)
            assert await engine.delete(name, [each.receipt_handle]) == [None]
    # A row whose put may have been lost is put again, under another id.
    copies = 2 if name == "jobs" and fault in (unanswered, failed_after_all) else 1
    assert set(delivered) == set(BODIES)
    assert max(Counter(delivered).values()) <= copies
    clock.advance(60_000)
    assert await engine.receive(name) == []


async def test_a_cancelled_transaction_is_made_again_under_a_new_token(aws, engine):
    aws.fault = in_turn(in_conflict, throttled)
    await engine.store.transact([PUT])
    assert await engine.store.get(PUT.key) == PUT.item


async def test_an_unanswered_transaction_keeps_its_token(aws, engine):
    tokens = set()
    faults = in_turn(unanswered, throttled)

    def noting(operation, request, apply):
        tokens.add(json.loads(request.body)["ClientRequestToken"])
        return faults(operation, request, apply)

    aws.fault = noting
    await engine.store.transact([PUT])
    assert (len(tokens), aws.calls["TransactWriteItems"]) == (1, 3)


async def test_a_stalled_transaction_is_repeated_until_dynamodb_recovers_it(aws, engine, clock):
    recovered_ms = clock.now_ms() + 5_000

    def stalled(operation, request, apply):
        is_early = clock.now_ms() < recovered_ms
        return error("TransactionInProgressException") if is_early else apply()

    aws.fault = stalled
    await engine.store.transact([PUT])
    assert await engine.store.get(PUT.key) == PUT.item


async def test_a_transaction_that_may_have_been_applied_is_never_said_to_be_throttled(aws, engine):
    aws.fault = in_turn(unanswered, *[throttled] * retrying_store.MAX_ATTEMPTS)
    with pytest.raises(Uncertain):
        await engine.store.transact([PUT])


@pytest.mark.parametrize("attempt_ms", [0, ATTEMPT_MS])
async def test_a_call_that_keeps_failing_gives_up_well_inside_the_gateways_time(
    aws, engine, clock, attempt_ms
):
    def stalled(*_):
        clock.advance(attempt_ms)
        return error("TransactionInProgressException")

    aws.fault, began_ms = stalled, clock.now_ms()
    with pytest.raises(Uncertain):
        await engine.store.transact([PUT])
    assert clock.now_ms() - began_ms < RESPONSE_DEADLINE_MS / 2


async def test_a_throttle_that_gives_no_reason_but_a_hot_key_opens_lanes(aws, engine, create, send):
    def hot(operation, request, apply):
        refusal = error("ThrottlingException", message="... check if you have a hot key: ...")
        return refusal if operation == "PutItem" else apply()

    await create("jobs")
    aws.fault = hot
    with pytest.raises(Throttled):
        await send("jobs", "one")
    assert (await engine.queue("jobs")).lanes.open == 2
