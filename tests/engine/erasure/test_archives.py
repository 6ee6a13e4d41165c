"""An archived message stays whole for ArchiveSeconds, and is then erased."""

import pytest

from rowq.engine import Kind, Order, Period, Release, State, Status
from rowq.store import EXPIRES
from rowq.store.payloads import TAG
from tests.engine.erasure.test_bucket import LARGE, Stack
from tests.engine.erasure.test_data_folder import SIZES, Server
from tests.engine.site import DAY, HOUR, both_kinds

EVERYTHING = Order(kind=Kind.REPLAY, end_ms=Period().end_ms)


@pytest.fixture
async def server(tmp_path, kind):
    """Its archive has messages of every size, and a failure of one of them."""
    server = Server(tmp_path, kind)
    await server.create(ArchiveSeconds=86_400)
    await server.send_every_size("kept")
    (first,) = await server.receive(1)
    await server.engine.release(
        server.name, [Release(first.receipt_handle, error=server.marked("kept", 20))]
    )
    await server.drain()
    await server.wait(HOUR)
    yield server
    await server.store.close()


async def replayed(site):
    task = await site.engine.moves.start(site.name, EVERYTHING)
    task = await site.engine.moves.advance(site.name, task.id, for_ms=HOUR)
    assert task.status is Status.COMPLETED
    return await site.drain()


@both_kinds
async def test_it_stays_whole_across_restarts_and_a_longer_setting(server):
    await server.engine.set_attributes(server.name, {"ArchiveSeconds": str(365 * 86_400)})
    for _ in range(26):
        await server.wait(14 * DAY)
        await server.payloads.run_maintenance()
    await server.reopen()
    await server.wait()
    assert len(server.marks("kept")) == 2 * len(SIZES) + 2
    assert len(await replayed(server)) == 2 * len(SIZES) + 1


async def time_passes(server):
    server.clock.advance(DAY)


async def shortened(server):
    await server.engine.set_attributes(server.name, {"ArchiveSeconds": "60"})


async def turned_off(server):
    await server.engine.set_attributes(server.name, {"ArchiveSeconds": "0"})


async def turned_off_and_on(server):
    await turned_off(server)
    await server.engine.set_attributes(server.name, {"ArchiveSeconds": "86400"})


async def queue_deleted(server):
    await server.engine.delete_queue(server.name)


@both_kinds
@pytest.mark.parametrize(
    "end", [time_passes, shortened, turned_off, turned_off_and_on, queue_deleted]
)
async def test_no_file_holds_it_a_minute_after_its_end(server, end):
    assert len(server.marks("kept")) == 2 * len(SIZES) + 2
    await end(server)
    for _ in range(2):
        await server.wait(29_000)
    assert server.marks("kept") == set()
    assert server.engine.errors.total == 0


@pytest.fixture
async def stack(moto_session, kind):
    stack = Stack(moto_session, kind)
    await stack.create(ArchiveSeconds=5 * 86_400, DeduplicationWindowSeconds=60)
    await stack.send("small")
    await stack.send(LARGE)
    await stack.upload()()
    await stack.drain()
    await stack.tick()
    yield stack
    await stack.store.close()


async def days_left(stack):
    items = [await stack.store.get(key) for key in await stack.items(f"{stack.name}#archive#")]
    return {(item[EXPIRES] * 1000 - stack.clock.now_ms()) // DAY for item in items}


@both_kinds
async def test_objects_go_within_a_day_of_their_end_and_items_by_ttl(stack):
    await stack.tick(3 * DAY)
    assert stack.objects() == 2
    assert await days_left(stack) == {18}
    await stack.tick(2 * DAY)
    assert stack.objects() == 0
    assert (await stack.engine.peek(stack.name, state=State.ARCHIVED)).messages == []


@both_kinds
async def test_a_new_setting_reaches_every_ttl_and_the_payloads_lifetime(stack):
    await stack.engine.set_attributes(stack.name, {"ArchiveSeconds": str(365 * 86_400)})
    await stack.tick()
    assert await days_left(stack) == {380}
    await stack.tick(40 * DAY)
    (key,) = await stack.payloads.list(after="", limit=9)
    tags = stack.s3.get_object_tagging(Bucket=stack.resources.bucket, Key=key)["TagSet"]
    assert tags == [{"Key": TAG, "Value": "150"}]
    assert len(await replayed(stack)) == 3
    await stack.engine.set_attributes(stack.name, {"ArchiveSeconds": str(10 * 86_400)})
    await stack.tick()
    assert await days_left(stack) == {26}


@both_kinds
@pytest.mark.parametrize("end", [turned_off, turned_off_and_on, queue_deleted])
async def test_an_ended_archive_is_erased_within_a_day(stack, end):
    await end(stack)
    await stack.tick()
    assert (stack.objects(), await stack.items(f"{stack.name}#archive#")) == (0, [])
