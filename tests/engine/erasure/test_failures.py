"""A failure's text is erased with its message, however that leaves, and not before."""

import pytest

from rowq.engine import Release, ReleaseOutcome
from tests.engine.erasure.test_data_folder import Server
from tests.engine.site import MINUTE, both_kinds


async def deleted(server, sent):
    await server.delete(await server.receive(1))


async def deleted_just_before_a_restart(server, sent):
    await deleted(server, sent)
    await server.reopen()


async def cancelled(server, sent):
    await server.engine.cancel_message(server.name, sent.message_id)


async def rejected_and_deleted(server, sent):
    (again,) = await server.receive(1)
    await server.engine.release(server.name, [Release(again.receipt_handle, ReleaseOutcome.REJECT)])
    await server.drain(f"dead{server.kind}")


async def expired(server, sent):
    server.clock.advance(10 * MINUTE)


async def purged(server, sent):
    await server.engine.purge(server.name)


@both_kinds
@pytest.mark.parametrize(
    "leave",
    [deleted, deleted_just_before_a_restart, cancelled, rejected_and_deleted, expired, purged],
)
async def test_a_failure_is_erased_with_its_message(tmp_path, kind, leave):
    server = await Server(tmp_path, kind).create(max_receives=5, MessageRetentionPeriod=600)
    sent, _ = await server.send("fails", "shares its batch")
    (first,) = await server.receive(1)
    await server.engine.release(server.name, [Release(first.receipt_handle, error="<gone00000>")])
    await server.reopen()
    await server.wait()
    assert server.marks("gone")
    await leave(server, sent)
    await server.wait()
    await server.wait()
    assert not server.marks("gone")
    await server.store.close()
