import json
import pickle
import subprocess
import sys
from datetime import timedelta

import pytest

import rowq


def test_a_queue_is_created_configured_and_deleted(client):
    queue = client.create_queue("jobs", VisibilityTimeout=timedelta(minutes=2), DelaySeconds=3)
    queue.configure(DelaySeconds=0, SqsManagedSseEnabled=False, RedrivePolicy=None)

    assert queue == client.queue("jobs")
    assert queue.attributes("VisibilityTimeout", "DelaySeconds", "SqsManagedSseEnabled") == {
        "VisibilityTimeout": "120",
        "DelaySeconds": "0",
        "SqsManagedSseEnabled": "false",
    }
    assert queue.attributes()["QueueArn"].endswith(":jobs")
    assert queue.url().endswith("/000000000000/jobs")

    queue.delete()
    with pytest.raises(rowq.QueueNotFound, match=r"The queue jobs does not exist\. Check its name"):
        queue.counts()


def test_queues_are_listed_across_pages(client, monkeypatch):
    for style in ("sync", "aio"):
        monkeypatch.setattr(f"rowq.client.{style}.paging.PAGE_SIZE", 2)
    for name in ["b2", "a", "b1", "b3", "c"]:
        client.create_queue(name)
    assert [queue.name for queue in client.queues()] == ["a", "b1", "b2", "b3", "c"]
    assert [queue.name for queue in client.queues("b")] == ["b1", "b2", "b3"]


def test_counts_tell_the_three_states_apart_and_a_purge_clears_them(queue):
    queue.send_many(["a", "b", "c", "d", *[rowq.Outgoing("later", delay=60)] * 2])
    queue.receive()
    assert queue.counts() == rowq.Counts(available=3, in_flight=1, delayed=2)
    queue.purge()
    assert queue.counts() == (0, 0, 0)


def test_a_refusal_carries_its_code_and_survives_pickling(client, queue):
    with pytest.raises(rowq.Refused, match=r"DelaySeconds\. Configure that queue") as raised:
        client.create_queue("jobs", DelaySeconds=5)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.code, copy.uncertain) == (rowq.Refused, "QueueNameExists", False)


@pytest.mark.parametrize("name", ["", "staging/jobs", None])
def test_what_is_not_a_name_never_reaches_a_queue(client, name):
    with pytest.raises(rowq.InvalidRequest, match="not a queue's name"):
        client.queue(name)


def redrive_policy(queue):
    policy = json.loads(queue.attributes()["RedrivePolicy"])
    return policy["deadLetterTargetArn"].rpartition(":")[2], policy["maxReceiveCount"]


def test_a_dead_letter_queue_is_given_by_its_name(client):
    for _ in range(2):
        jobs = client.create_queue("jobs", dead_letter_queue="dead")
    assert redrive_policy(jobs) == ("dead", 5)
    assert client.queue("dead").attributes()["MessageRetentionPeriod"] == "1209600"
    jobs.configure(max_receives=2)
    assert redrive_policy(jobs) == ("dead", 2)
    other = client.create_queue("other", MessageRetentionPeriod=600)
    jobs.configure(dead_letter_queue=other)
    assert redrive_policy(jobs) == ("other", 2)
    assert other.attributes()["MessageRetentionPeriod"] == "600"


def test_a_dead_letter_queue_that_cannot_work_creates_nothing(client):
    for options, cause in [
        ({"max_receives": 3}, "needs a dead_letter_queue"),
        ({"dead_letter_queue": "dead", "max_receives": 0}, "from 1 to 1000"),
        ({"dead_letter_queue": "dead.fifo"}, "or neither does"),
        ({"dead_letter_queue": "jobs"}, "its own"),
        ({"dead_letter_queue": ""}, "not a queue's name"),
        ({"dead_letter_queue": "dead", "RedrivePolicy": None}, "Give a RedrivePolicy, or"),
    ]:
        with pytest.raises(rowq.InvalidRequest, match=cause):
            client.create_queue("jobs", **options)
    assert list(client.queues()) == []


def test_call_makes_an_action_by_its_api_name(client, queue):
    assert client.call("ListQueues") == {"QueueUrls": [queue.url()]}
    with pytest.raises(rowq.InvalidRequest, match="no action Close"):
        client.call("Close")
    with pytest.raises(rowq.InvalidRequest, match='Unknown parameter in input: "Prefix"'):
        client.call("ListQueues", Prefix="j")


@pytest.mark.parametrize("module", ["rowq.engine", "rowq_cli.connection", "rowq_pytest.plugin"])
def test_the_library_loads_only_when_it_is_used(module):
    program = f"""
import sys, {module}
from rowq import store
assert not {{"rowq.client", "botocore", "httptools"}} & set(sys.modules)
from rowq import *
assert connect and Worker and not {{"sqlite3", "httptools"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
