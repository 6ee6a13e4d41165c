"""When a worker polls, and for how long it holds each request."""

from itertools import pairwise
from typing import NamedTuple

import pytest

from rowq.client.scheduler import Polling, Scheduler

DEPLOYED = "https://abc.execute-api.us-east-1.amazonaws.com"


class Queue(NamedTuple):
    name: str
    is_fifo: bool = False


def polls(polling, names, arrivals_s, until_s):
    """Return each poll's start, queue, length and count. Messages arrive in the last queue."""
    scheduler, now_s, made = Scheduler({Queue(name): 1 for name in names}, 1), 0.0, []
    while now_s < until_s:
        if (poll := scheduler.next_poll(polling, now_s)) is None:
            now_s += scheduler.pause_s(now_s)
            continue
        began_s, now_s, count = now_s, now_s + poll.wait_s, 0
        if poll.queue.name == names[-1] and arrivals_s and arrivals_s[0] <= now_s:
            now_s, count = max(began_s, arrivals_s.pop(0)), 1
        scheduler.record_poll(poll, count, now_s)
        if count:
            scheduler.record_finished(poll.queue, count)
        made.append((round(began_s, 1), poll.queue.name, poll.wait_s, count))
    return made


def test_on_aws_only_a_worker_that_has_just_had_a_message_holds_a_request():
    made = polls(Polling.choose([DEPLOYED], None), "a", [2.0, 2.7], until_s=6)
    assert [(began_s, wait_s, count) for began_s, _, wait_s, count in made] == [
        (0.0, 0, 0),
        (1.1, 0, 0),
        (2.2, 0, 1),
        (2.2, 1, 1),
        (2.7, 1, 0),
        (4.8, 0, 0),
        (5.9, 0, 0),
    ]


@pytest.mark.parametrize("arrival_s", [0.01, 1.1, 1.11, 50.5])
def test_an_idle_worker_notices_a_message_in_any_queue_within_about_a_second(arrival_s):
    made = polls(Polling.choose([DEPLOYED], None), "abc", [arrival_s], until_s=60)
    [noticed_s] = [began_s for began_s, _, _, count in made if count]
    assert noticed_s - arrival_s <= 1.1


@pytest.mark.parametrize(
    ("url", "wait_s", "expected_s"),
    [("http://rowq:9324", None, 2), ("", None, 2), (DEPLOYED, 5, 5)],
)
def test_elsewhere_or_on_request_every_poll_is_long(url, wait_s, expected_s):
    made = polls(Polling.choose([url], wait_s), "a", [3], until_s=20)
    assert {wait_s for _, _, wait_s, _ in made} == {expected_s}


@pytest.mark.parametrize("url", [DEPLOYED, "http://rowq:9324"])
@pytest.mark.parametrize("gap_s", [0.1, 0.5])
def test_a_queue_whose_messages_trickle_in_is_polled_at_their_pace(url, gap_s):
    arrivals_s = [number * gap_s for number in range(int(60 / gap_s))]
    made = polls(Polling.choose([url], None), "ab", arrivals_s, until_s=180)
    began_s = [began_s for began_s, name, _, _ in made if name == "b" and 20 <= began_s < 60]
    assert max(later - earlier for earlier, later in pairwise(began_s)) <= gap_s + 0.11
    assert len(began_s) <= 6 * 40 / gap_s
    # Once the trickle has ended, the worker makes no more requests than any idle one.
    assert sum(began_s >= 120 for began_s, *_ in made) <= 2 * 60
