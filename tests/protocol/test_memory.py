"""A request's memory is freed with its answer. The garbage collector counts objects, not bytes."""

import asyncio
import gc
from contextlib import contextmanager

import pytest

from rowq.engine import Outgoing
from rowq.protocol import Request
from rowq.store import StoreError, Uncertain
from rowq.store.payloads.names import POINTER_CLASSES
from rowq.store.sqlite import SqliteStore

MARK = "a body or a handle"
FIFO = {"QueueUrl": "jobs.fifo", "MessageGroupId": "g", "MessageDeduplicationId": "d"}
POINTER = f'["{POINTER_CLASSES[0]}",{{"s3BucketName":"b","s3Key":"payloads/{MARK}"}}]'


def entries(*each):
    return {"Entries": [{"Id": str(place), **entry} for place, entry in enumerate(each)]}


CALLS = {
    "a send": ("SendMessage", {"MessageBody": MARK}),
    "a duplicate": ("SendMessage", {"MessageBody": MARK, **FIFO}),
    "a bad character": ("SendMessage", {"MessageBody": f"{MARK}\0"}),
    "a long body": ("SendMessage", {"MessageBody": MARK * 2**16}),
    "a bad pointer": ("SendMessage", {"MessageBody": POINTER}),
    "no queue": ("SendMessage", {"MessageBody": MARK, "QueueUrl": "missing"}),
    "a batch": (
        "SendMessageBatch",
        entries(
            {"MessageBody": MARK},
            {"MessageBody": MARK, "DelaySeconds": 1},
            {"MessageBody": f"{MARK}\0"},
            {"MessageBody": POINTER},
        ),
    ),
    "a receive": ("ReceiveMessage", {"MaxNumberOfMessages": 10}),
    "a bad handle": ("DeleteMessage", {"ReceiptHandle": MARK}),
    "bad handles": ("DeleteMessageBatch", entries({"ReceiptHandle": MARK})),
    "a bad change": ("ChangeMessageVisibility", {"ReceiptHandle": MARK, "VisibilityTimeout": 1}),
    "bad changes": (
        "ChangeMessageVisibilityBatch",
        entries({"ReceiptHandle": MARK, "VisibilityTimeout": 1}),
    ),
}


@contextmanager
def leaving_no_garbage():
    gc.collect(0)
    gc.disable()
    try:
        yield
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect(0)
        held = [each for each in gc.get_referents(*gc.garbage) if is_of_a_request(each)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()
    assert not held


def is_of_a_request(thing):
    if isinstance(thing, str | bytes):
        return (MARK if isinstance(thing, str) else MARK.encode()) in thing
    return isinstance(thing, Request | Outgoing)


@pytest.mark.parametrize("fault", [None, StoreError, Uncertain])
@pytest.mark.parametrize("case", CALLS)
async def test_nothing_of_a_request_waits_for_the_collector(wire, monkeypatch, caplog, case, fault):
    async def fail(*_, **__):
        raise fault("The disk has failed.")

    caplog.set_level("ERROR")  # pytest keeps each record, with the error that it quotes.
    await wire.engine.create_queue("jobs.fifo", {"FifoQueue": "true"}, {})
    for members in (FIFO, {"QueueUrl": "jobs"}, {"QueueUrl": "jobs"}):
        await wire.json("SendMessage", {"MessageBody": MARK, **members})
    if fault:
        monkeypatch.setattr(SqliteStore, "write", fail)
        monkeypatch.setattr(SqliteStore, "transact", fail)
    action, members = CALLS[case]
    with leaving_no_garbage():
        await wire.json(action, {"QueueUrl": "jobs", **members})
        await asyncio.sleep(0)
