"""The JSON form of a rate limit, and the arithmetic of its bucket."""

import json
from random import Random

import pytest

from rowq.engine.model.rate_limit import Bucket, RateLimit

NOW_MS = 1_800_000_000_000


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"limit": 14}, "periodSeconds"),
        ({"limit": 0, "periodSeconds": 1}, "at least 1"),
        ({"limit": 1.5, "periodSeconds": 1}, "whole number"),
        ({"limit": True, "periodSeconds": 1}, "whole number"),
        ({"limit": 1, "periodSeconds": 1, "burst": None}, "whole number"),
        ({"limit": 1, "periodSeconds": 604_801}, "604800"),
        ({"limit": 10_001, "periodSeconds": 2}, "5000 a second"),
        ({"limit": 1, "periodSeconds": 1, "burst": 1_000_001}, "1000000"),
        ({"limit": 1, "periodSeconds": 1, "brust": 2}, "brust"),
    ],
)
def test_an_invalid_limit_is_rejected_with_its_reason(given, reason):
    with pytest.raises(ValueError, match=reason):
        RateLimit.parse(json.dumps(given))


@pytest.mark.parametrize(
    "rate", [RateLimit(14, 1), RateLimit(3, 7, 1), RateLimit(4_999, 1), RateLimit(100, 60, 100)]
)
def test_no_stretch_of_time_has_more_than_the_burst_plus_the_rate(rate):
    rng, bucket, now_ms, takes = Random(1), Bucket(), NOW_MS, []
    for _ in range(300):
        now_ms = rate.due_ms(bucket, now_ms + rng.choice([0, 0, 1, 40, 9_000]))
        takes.append((now_ms, tokens := rng.randint(1, rate.tokens(bucket, now_ms))))
        bucket = rate.take(bucket, now_ms, tokens)
    for first, (start_ms, _) in enumerate(takes):
        taken = 0
        for end_ms, tokens in takes[first:]:
            taken += tokens
            assert taken <= rate.burst + (end_ms - start_ms) * rate.limit / rate.period_s / 1000


def test_a_token_is_there_from_its_due_time_and_not_before():
    rate = RateLimit(14, 1)
    bucket = rate.take(Bucket(), NOW_MS, rate.burst)
    assert rate.due_ms(bucket, NOW_MS) == NOW_MS + 72
    assert [rate.tokens(bucket, NOW_MS + ms) for ms in (71, 72, 143, 9_000)] == [0, 1, 2, 2]


def test_missing_tokens_come_back_at_the_rate_of_a_changed_limit():
    weekly, fast = RateLimit(1, 604_800), RateLimit(100, 1, 1)
    assert fast.due_ms(weekly.take(Bucket(), NOW_MS, 1), NOW_MS) == NOW_MS + 10
    assert weekly.due_ms(fast.take(Bucket(), NOW_MS, 1), NOW_MS) == NOW_MS + 604_800_000


def test_a_bucket_that_a_wrong_clock_emptied_does_not_stop_the_queue():
    rate = RateLimit(1, 1)
    assert rate.tokens(rate.take(Bucket(), NOW_MS + 86_400_000, 1), NOW_MS) == 1
