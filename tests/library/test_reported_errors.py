"""An error reaches the caller with its cause or, if no caller can receive it, the log."""

import asyncio
import threading

import pytest

import rowq
from rowq.engine.base.errors import TryAgain
from rowq.engine.queues.repository import record_key
from rowq.store import Update
from tests.behaviour.harness import PATIENCE_S


def raiser(error):
    def raise_it(*_, **__):
        raise error

    return raise_it


@pytest.mark.parametrize("transport", ["http", "direct"], indirect=True)
def test_data_of_a_newer_format_tells_the_caller_to_upgrade(queue, rowq_server, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    newer = rowq_server.engine.store.write(Update(record_key(queue.name), {"format": 99}))
    asyncio.run_coroutine_threadsafe(newer, rowq_server._loop).result()
    rowq_server.advance(2)
    for call in (queue.receive, queue.counts, lambda: queue.send_many(["a"])):
        with pytest.raises(rowq.RowqError, match=r"stored in format 99.*Upgrade rowq"):
            call()


def test_a_request_that_runs_out_of_steps_is_logged(queue, rowq_server, monkeypatch, caplog):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    monkeypatch.setattr(rowq_server.engine, "receive", raiser(TryAgain("Too many rivals.")))
    with pytest.raises(rowq.Unavailable):
        queue.receive()
    assert "Too many rivals." in caplog.text


def test_a_failed_release_on_leaving_a_loop_is_logged(queue, tap, caplog):
    queue.send_many(["a", "b"])
    tap.fail("ReleaseMessageBatch", 1)
    messages = queue.messages(wait=0, batch=2)
    next(messages)
    messages.close()
    assert "The network is down." in caplog.text


def test_an_unexpected_error_of_a_workers_delete_is_logged(queue, tap, caplog):
    queue.send("a")
    tap.before["DeleteMessageBatch"] = raiser(OSError("No file descriptors."))
    rowq.Worker(lambda _: None, queue).drain()
    assert "No file descriptors." in caplog.text


def test_a_worker_goes_on_renewing_after_an_unexpected_error(queue, tap, caplog):
    renewed = threading.Event()

    def fail_once(_):
        tap.before.clear()
        raise OSError("No file descriptors.")

    queue.send("a")
    tap.before["ChangeMessageVisibilityBatch"] = fail_once
    tap.after["ChangeMessageVisibilityBatch"] = lambda _: renewed.set()
    rowq.Worker(lambda _: renewed.wait(PATIENCE_S), queue, lease=1).drain()
    assert renewed.is_set()
    assert "No file descriptors." in caplog.text


def test_an_iterables_error_and_a_refusal_do_not_hide_each_other(queue):
    def then_broken(messages):
        yield from messages
        raise OSError("The file is gone.")

    with pytest.raises(rowq.BatchError) as refused:
        queue.send_many(then_broken(["a", ""]))
    assert str(refused.value.__cause__) == "The file is gone."

    [message] = queue.receive()
    message.delete()
    with pytest.raises(OSError, match="The file is gone") as broken:
        queue.extend_many(then_broken([message]), 60)
    assert "1 of 1 messages tried have failed" in broken.value.__notes__[0]
