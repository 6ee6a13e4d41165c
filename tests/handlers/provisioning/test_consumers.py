"""Which consumers a deployment lets share a queue."""

import json
from dataclasses import asdict
from random import Random

import pytest

from rowq.pump.consumers import Consumers
from rowq.pump.settings import Settings
from tests.handlers.cloudformation import queue
from tests.handlers.events import ACCOUNT


def consumer(function, kind=None, *, enabled=True, **more):
    filters = [json.dumps({"body": {"kind": [kind]}})] if kind else []
    record = {
        "queue_arn": f"arn:aws:sqs:us-east-1:{ACCOUNT}:jobs",
        "function_arn": function,
        "settings": asdict(Settings(filters=filters)) | more,
    }
    return {"consumer": record, "enabled": enabled}


@pytest.fixture
def fed(site):
    site.create("Queue", queue())
    return lambda: [each.function_arn for each in site.run(Consumers(site.engine, Random()).all())]


@pytest.mark.parametrize(("first", "second"), [("mail", "fax"), ("mail", None), (None, "fax")])
def test_a_second_consumer_beside_a_filtered_one_is_refused(site, fed, first, second):
    site.create("Consumer", consumer("a", first), "A")
    refused = site.create("Consumer", consumer("b", second), "B")
    assert "Use one queue for each consumer" in refused.failure
    refused.delete()
    assert fed() == ["a"]


def test_consumers_without_filters_share_a_queue_until_one_asks_for_a_filter(site, fed):
    _, second = (site.create("Consumer", consumer(name), name) for name in "ab")
    second.update(consumer("b", "fax"))
    assert "second consumer" in second.failure
    second.roll_back()
    assert (second.failure, fed()) == (None, ["a", "b"])


def test_a_filtered_consumer_can_change_its_filter_its_function_and_its_name(site, fed):
    mail = site.create("Consumer", consumer("a", "mail"), "A")
    for changed in (consumer("a", "fax"), consumer("b", "post")):
        mail.update(changed)
        assert not mail.failure
    site.request("Consumer", "A", "Delete", consumer("a", "fax"), PhysicalResourceId="jobs a")
    assert not site.create("Consumer", consumer("c", "post"), "Renamed").failure
    mail.delete()
    assert fed() == ["c"]


def test_a_rollback_can_enable_a_consumer_before_its_successor_is_deleted(site, fed):
    old = site.create("Consumer", consumer("a", "mail"), "A")
    old.update(consumer("a", "mail", enabled=False))
    new = site.create("Consumer", consumer("b", "fax"), "B")
    assert not new.failure
    old.roll_back()
    new.delete()
    assert (old.failure, fed()) == (None, ["a"])


def test_a_setting_from_a_later_release_is_refused_and_not_ignored(site, fed):
    refused = site.create("Consumer", consumer("a", rate=5))
    assert refused.failure == "This deployment of rowq knows no setting rate. Upgrade it."
