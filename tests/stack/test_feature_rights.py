"""The narrow roles, on queues with limits and an archive: each request is judged by its policy."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

import rowq
from rowq.engine import CronJob, Engine
from rowq.store.dynamodb import DynamoStore
from tests.stack.iam import Role, allows, table_arn
from tests.stack.templates import statements_of
from tests.stack.test_direct_access import BIG, assume, cdk, policies, site  # noqa: F401

RATE = json.dumps({"limit": 100, "periodSeconds": 1, "burst": 100})
FEATURES = {"ArchiveSeconds": 86_400, "RateLimit": RATE, "MaxInFlight": 20, "GroupRateLimit": RATE}
SUFFIXES = {"standard": "", "fifo": ".fifo"}


@pytest.fixture
def service_role(site, resources):  # noqa: F811
    def resolve(resource):
        for kind, name in site.resources.tables.items():
            resource = resource.replace(f"{kind.title()}.Arn", table_arn(name))
        return resource.replace("Bodies.Arn", f"arn:aws:s3:::{site.resources.bucket}")

    def service_role(construct):
        statements = statements_of(resources, construct)
        resolved = [each | {"Resource": [*map(resolve, each["Resource"])]} for each in statements]
        return Role(site, resolved)

    return service_role


@pytest.fixture(scope="module", params=SUFFIXES.values(), ids=SUFFIXES)
def featured(request, site):  # noqa: F811
    """A queue and its dead-letter queue, both with every feature."""
    suffix = request.param
    features = FEATURES | ({} if suffix else {"GroupMaxInFlight": 5})
    dead = site.client.create_queue(f"orders-dlq{suffix}", **features)
    policy = {"deadLetterTargetArn": dead.attributes("QueueArn")["QueueArn"], "maxReceiveCount": 2}
    return site.client.create_queue(f"orders{suffix}", RedrivePolicy=policy, **features), dead


@asynccontextmanager
async def engine_of(site, role):  # noqa: F811
    """An engine as a function that has this role would run it."""
    store = DynamoStore(site.resources, role.session)
    with role.client:
        yield Engine(store, clock=site.clock, stream_counts=True)
    await store.close()


def send(queue, body, name):
    return queue.send(body, group_id=name, **({"deduplication_id": name} if queue.is_fifo else {}))


def test_direct_roles_have_what_the_features_need(site, assume, featured):  # noqa: F811
    owned, dead = featured
    suffix = ".fifo" if owned.is_fifo else ""
    sender, consumer = assume(f"send{suffix}"), assume(f"consume{suffix}")
    sending, queue = (role.client.queue(owned.name) for role in (sender, consumer))
    names = ["deleted", "acknowledged", "rejected", "exhausted", "cancelled"]
    ids = {name: send(sending, BIG, name).id for name in names}
    assert sender.denied == []

    queue.cancel(ids["cancelled"])
    held = {each.id: each for _ in range(4) for each in queue.receive(lease=600)}
    held[ids["deleted"]].extend(700)
    held[ids["deleted"]].delete()
    with consumer.client.transaction() as transaction:
        transaction.acknowledge(held[ids["acknowledged"]])
    held[ids["rejected"]].reject("no")
    held[ids["exhausted"]].defer(0)
    for _ in range(2):
        site.clock.advance(2_000)
        queue.receive()[0].release(error="failed")
    site.clock.advance(2_000)
    assert queue.receive() == []
    queue.attributes("HeldBackBy")
    assert {each.id for each in dead.peek()} == {ids["rejected"], ids["exhausted"]}
    assert consumer.denied == []

    with pytest.raises(rowq.AccessDenied):
        sending.peek_page()


async def test_the_stream_trigger_can_tell_when_a_limited_queue_has_work(
    site,  # noqa: F811
    service_role,
    featured,
):
    queue, role = featured[0], service_role("PumpingDoorbell")
    await asyncio.to_thread(send, queue, "job", "trigger")
    async with engine_of(site, role) as engine:
        assert await engine.next_available_ms(queue.name, within_ms=60_000) is not None
    assert role.denied == []


@pytest.mark.parametrize("suffix", SUFFIXES.values(), ids=SUFFIXES)
async def test_the_provisioner_can_declare_a_cron_job_and_the_tick_can_run_it(
    site,  # noqa: F811
    service_role,
    suffix,
):
    features = FEATURES | ({} if suffix else {"GroupMaxInFlight": 5})
    queue = await asyncio.to_thread(site.client.create_queue, f"timed{suffix}", **features)
    roles = [service_role(construct) for construct in ("Provisioning", "Tick")]
    async with engine_of(site, roles[0]) as provisioner, engine_of(site, roles[1]) as tick:
        for name in ("small", "large", "deleted"):
            body = BIG if name == "large" else name
            await provisioner.cron.put(queue.name, CronJob(name, "every 1m", body, group_id=name))
        await provisioner.cron.delete(queue.name, "deleted")
        site.clock.advance(60_000)
        await tick.cron.scheduler.run(site.clock.now_ms() + 1)
        sent = await asyncio.to_thread(lambda: {each.body for each in queue.peek()})
        assert sent == {"small", BIG}
        await asyncio.to_thread(queue.delete)
        await tick.cron.scheduler.erase_orphans(site.clock.now_ms() + 1)
        assert await tick.cron.scheduler.next_due_ms() is None
    assert [role.denied for role in roles] == [[], []]


def test_the_stream_trigger_reads_no_message_and_no_deduplication_id(resources):
    statements = statements_of(resources, "PumpingDoorbell")
    for table in ("Messages", "Dedup"):
        for action in ("dynamodb:GetItem", "dynamodb:Query"):
            assert not allows(statements, action, f"{table}.Arn", ["jobs#1#id"])


@pytest.mark.parametrize("suffix", SUFFIXES.values(), ids=SUFFIXES)
def test_the_provisioner_can_turn_each_feature_on_and_off(site, service_role, suffix):  # noqa: F811
    role = service_role("Provisioning")
    with role.client:
        queue = role.client.create_queue(f"declared{suffix}")
        queue.configure(**FEATURES)
        send(site.client.queue(queue.name), "job", "g")
        site.client.queue(queue.name).receive()
        queue.configure(MaxInFlight=5, GroupRateLimit=RATE.replace("100", "50"), ArchiveSeconds=600)
        queue.configure(**dict.fromkeys(FEATURES))
        queue.delete()
    assert role.denied == []
