"""How hard an endpoint is pressed, on a deployment's pumps and virtual time."""

import json
from itertools import pairwise
from unittest import mock

import pytest

from rowq.pump.settings import FilterConflict
from rowq.pump.webhooks.reply import Reply
from rowq.webhooks import WebhookRecords
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms, true_ms
from tests.webhooks.simulated import OK, WebhookPlatform


@pytest.mark.parametrize("limit", [3, 200])
@simulated
async def test_a_slow_endpoint_is_kept_at_its_concurrency(limit):
    platform = WebhookPlatform()
    endpoint = await platform.webhook(takes_ms=2_000, max_concurrency=limit)
    await platform.send(*range(limit * 4))
    await platform.drained(within_ms=14_000)
    assert (endpoint.most_running, len(endpoint.posts)) == (limit, limit * 4)


@simulated
async def test_a_queues_cap_holds():
    platform = WebhookPlatform()
    endpoint = await platform.webhook(takes_ms=500, attributes={"MaxInFlight": 2})
    await platform.send(*range(20))
    await platform.drained(within_ms=20_000)
    assert endpoint.most_running == 2


@simulated
async def test_a_queues_rate_holds():
    platform, rate = WebhookPlatform(), {"limit": 5, "periodSeconds": 1, "burst": 1}
    endpoint = await platform.webhook(attributes={"RateLimit": json.dumps(rate)})
    await platform.send(*range(51))
    await platform.drained(within_ms=16_000)
    assert endpoint.posts[-1].at_ms - endpoint.posts[0].at_ms > 9_900


@simulated
async def test_an_endpoint_that_answers_429_gets_fewer_requests_and_spends_no_receive():
    platform = WebhookPlatform()
    endpoint = await platform.webhook(
        respond=lambda post: Reply(429, {}) if endpoint.running > 8 else OK,
        takes_ms=lambda: platform.rng.uniform(300, 700),
        max_concurrency=100,
    )
    await platform.send(*range(400))
    await platform.drained(within_ms=90_000)
    after_first_wave = [post.reply for post in endpoint.posts[100:]]
    assert after_first_wave.count(OK) > 0.75 * len(after_first_wave)
    assert {post.receives for post in endpoint.posts} == {1}


@pytest.mark.parametrize(("status", "receives"), [(429, 1), (503, 2)])
@pytest.mark.parametrize("wait_s", [10, 200])
@simulated
async def test_retry_after_holds_back_the_whole_queue(status, receives, wait_s):
    platform, replies = WebhookPlatform(), iter([Reply(status, {"retry-after": str(wait_s)})])
    endpoint = await platform.webhook(
        respond=lambda post: next(replies, OK), attributes={"VisibilityTimeout": 1}
    )
    await platform.send("first")
    await pass_ms(2_000)
    await platform.send("second")
    await platform.drained(within_ms=(wait_s + 60) * 1000)
    refused, *later = endpoint.posts
    assert min(post.at_ms for post in later) >= int(refused.ended_ms) + wait_s * 1000
    assert {post.body: post.receives for post in later} == {"first": receives, "second": 1}


@pytest.mark.parametrize("reply", [None, Reply(502, {}), Reply(503, {}), Reply(401, {})])
@simulated
async def test_a_dead_endpoint_is_probed_and_gets_its_backlog_when_it_recovers(reply):
    platform = WebhookPlatform()
    endpoint = await platform.webhook(respond=lambda post: reply)
    await platform.send(*range(100))
    await pass_ms(400_000)
    late = [post for post in endpoint.posts if post.at_ms > true_ms() - 240_000]
    assert 2 <= len(late) <= 6
    assert (await platform.webhooks.get("jobs")).health.failures == len(endpoint.posts)
    endpoint.respond = lambda post: OK
    await platform.drained()
    assert sorted(map(int, endpoint.accepted)) == list(range(100))


@simulated
async def test_an_endpoint_that_only_returns_errors_gets_ever_fewer_requests():
    platform = WebhookPlatform()
    endpoint = await platform.webhook(respond=lambda post: Reply(500, {}))
    await platform.send(*range(200))
    await pass_ms(400_000)
    gaps_ms = [two.at_ms - one.at_ms for one, two in pairwise(endpoint.posts[20:])]
    assert min(gaps_ms) >= 1_000
    assert gaps_ms[-1] > 2_000


@simulated
async def test_bad_messages_do_not_hold_up_the_good_ones_for_long():
    platform = WebhookPlatform()
    endpoint = await platform.webhook(
        respond=lambda post: Reply(500, {}) if post.body == "bad" else OK
    )
    await platform.send(*["bad"] * 20)
    await platform.send(*["good"] * 50)
    await pass_ms(20_000)
    assert endpoint.accepted == ["good"] * 50


@pytest.mark.parametrize(
    ("attributes", "waits_s"),
    [
        ({"VisibilityTimeout": 10}, [10, 20, 40]),
        ({"RetryBackoff": '{"initialSeconds": 3, "multiplier": 3, "maximumSeconds": 60}'}, [3, 9]),
    ],
)
@simulated
async def test_a_failure_is_retried_with_backoff(attributes, waits_s):
    platform = WebhookPlatform()
    endpoint = await platform.webhook(respond=lambda post: Reply(500, {}), attributes=attributes)
    await platform.send("job")
    await pass_ms(1_200 * sum(waits_s) + 3_000)
    for wait_s, (one, following) in zip(waits_s, pairwise(endpoint.posts), strict=True):
        assert wait_s <= (following.at_ms - one.at_ms) / 1000 <= 1.1 * wait_s + 1


@simulated
async def test_no_request_starts_under_the_old_settings_once_a_change_has_returned():
    platform = WebhookPlatform()
    endpoint = await platform.webhook(takes_ms=200, max_concurrency=2)
    await platform.send(*range(150))
    await pass_ms(2_000)
    await platform.put(path="/new", max_concurrency=2)
    changed_ms = true_ms()
    await pass_ms(4_000)
    await platform.webhooks.delete("jobs")
    deleted_ms = true_ms()
    await pass_ms(70_000)
    assert {post.target for post in endpoint.posts if post.at_ms >= changed_ms} == {"/new"}
    assert endpoint.posts[-1].at_ms <= deleted_ms
    assert await platform.left() == 150 - len(endpoint.posts) > 0


@simulated
async def test_messages_wait_unharmed_while_the_root_secret_is_wrong():
    platform = WebhookPlatform()
    endpoint = await platform.webhook()
    platform.root = "another" * 5
    await platform.send("job")
    await pass_ms(130_000)
    assert "root secret has changed" in (await platform.webhooks.get("jobs")).health.error
    assert (endpoint.posts, len(platform.starts) <= 3) == ([], True)
    await platform.put()
    await platform.drained(within_ms=70_000)
    assert [post.receives for post in endpoint.posts] == [1]


@simulated
async def test_the_tick_erases_the_webhook_of_a_queue_that_a_direct_client_deleted():
    platform = WebhookPlatform()
    await platform.webhook()
    await platform.engine.delete_queue("jobs")
    await pass_ms(61_000)
    assert await WebhookRecords(platform.engine).stored("jobs") is None


@simulated
async def test_a_webhook_and_a_consumer_with_filters_exclude_each_other():
    platform, filters = WebhookPlatform(), ('{"body": ["a"]}',)
    await platform.webhook()
    with pytest.raises(FilterConflict):
        await platform.configure(filters=filters)
    await platform.consumer("filtered", filters=filters)
    with pytest.raises(FilterConflict):
        await platform.put("filtered")


@simulated
async def test_every_webhook_is_found_however_many_pages_they_fill():
    platform, names = WebhookPlatform(), [f"jobs{number}" for number in range(5)]
    for name in names:
        await platform.webhook(name)
    with mock.patch("rowq.engine.base.retrying_store.PAGE_ITEMS", 2):
        found = await WebhookRecords(platform.engine).sweep()
    assert [webhook.queue for webhook in found] == names
