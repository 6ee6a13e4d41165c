"""A real Celery worker, which signs and sends its receives itself, through pycurl."""

import subprocess
import time

import pytest

import rowq
from tests.behaviour.clients import text
from tests.clients.conftest import KEY
from tests.clients.pages import CITY, CURRENT_BIN, STEPS, TEXT

PYTHON = CURRENT_BIN / "python"
WORKER = [CURRENT_BIN / "celery", "-A", "tasks", "worker", "--concurrency", "1"]
PRINTED = "WARNING/ForkPoolWorker-1] "


@pytest.fixture
def page(open_page):
    return open_page("celery")


def work_off(page, queue, *options, **settings):
    """What the tasks print while a worker empties the queue."""
    with page.started(*WORKER, *options, stderr=subprocess.STDOUT, **settings) as worker:
        while queue.counts() != (0, 0, 0) and worker.poll() is None:
            time.sleep(0.1)
        worker.terminate()
        log, _ = worker.communicate()
    assert worker.returncode == 0, log
    return [line.partition(PRINTED)[2] for line in log.splitlines() if PRINTED in line]


def test_a_worker_runs_a_task_and_deletes_it(page, queue):
    page.run(PYTHON, "send.py")
    jobs = queue("jobs")
    assert jobs.attributes("VisibilityTimeout") == {"VisibilityTimeout": "600"}
    message = jobs.receive_one(MessageAttributeNames=["All"], VisibilityTimeout=0)
    assert message["MessageAttributes"] == {"city": text(CITY)}

    assert work_off(page, jobs) == [TEXT]


@pytest.mark.parametrize("status", [429, 503])
def test_a_gateways_429_or_503_is_retried(page, gateway, queue, status):
    gateway.status = status
    settings = {"ROWQ_ENDPOINT_URL": gateway.endpoint, "AWS_RETRY_MODE": "standard"}
    page.run(PYTHON, "send.py", **settings)
    assert work_off(page, queue("jobs"), **settings) == [TEXT]
    assert gateway.throttled >= {"SendMessage", "ReceiveMessage", "DeleteMessage"}


def test_a_sender_and_a_worker_each_need_only_their_own_right(page, endpoint, sqs, queue):
    access = rowq.Access(rowq.connect(endpoint, key=":".join(KEY)))

    def key_to(right):
        key = access.create_key(right, **{right: "jobs"})
        return {"ROWQ_KEY_ID": key.id, "ROWQ_SECRET": key.secret}

    sqs.create_queue(QueueName="jobs")
    page.run(PYTHON, "send.py", **key_to("send"))
    assert work_off(page, queue("jobs"), **key_to("consume")) == [TEXT]


def test_a_worker_runs_a_fifo_group_in_order_without_its_duplicate(page, queue):
    page.run(PYTHON, "fifo.py")
    assert work_off(page, queue("orders.fifo"), "--queues", "orders.fifo") == STEPS


@pytest.mark.parametrize("command", [[PYTHON, "send.py"], WORKER], ids=["sender", "worker"])
def test_a_wrong_key_is_refused(page, sqs, command):
    assert "SignatureDoesNotMatch" in page.fail(*command, ROWQ_SECRET="wrong")
    assert "QueueUrls" not in sqs.list_queues()
