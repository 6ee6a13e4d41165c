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
    monkeypatch.setattr("rowq.client.client_and_queue.PAGE_SIZE", 2)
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
