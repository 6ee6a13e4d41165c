"""Real Dramatiq and Taskiq workers."""

import subprocess
import time

import pytest

from tests.clients.pages import AIO_BIN, TEXT

SEND = [AIO_BIN / "python", "send.py"]
WORKERS = {
    "dramatiq": [AIO_BIN / "dramatiq", "tasks", "--processes", "1"],
    "taskiq": [AIO_BIN / "taskiq", "worker", "tasks:broker", "--workers", "1"],
}


@pytest.fixture(params=WORKERS)
def framework(request, sqs):
    if request.param == "taskiq":
        sqs.create_queue(QueueName="jobs")
    return request.param


@pytest.mark.parametrize("is_throttled", [False, True])
def test_a_worker_runs_a_task_and_deletes_it(framework, open_page, gateway, queue, is_throttled):
    # Dramatiq's page overrides the retry mode, and Taskiq's page says to set it.
    mode = "legacy" if framework == "taskiq" else "standard"
    throttling = {"ROWQ_ENDPOINT_URL": gateway.endpoint, "AWS_RETRY_MODE": mode}
    page = open_page(framework, **(throttling if is_throttled else {}))
    page.run(*SEND)
    jobs = queue("jobs")
    assert jobs.counts() == (1, 0, 0)

    with page.started(*WORKERS[framework], stderr=subprocess.STDOUT) as worker:
        while jobs.counts() != (0, 0, 0) and worker.poll() is None:
            time.sleep(0.1)
        worker.terminate()
        log, _ = worker.communicate()
    assert (log.count(TEXT), "Traceback" in log) == (1, False), log
    if is_throttled:
        assert gateway.throttled >= {"SendMessage", "ReceiveMessage", "DeleteMessage"}


def test_a_wrong_key_is_refused(framework, open_page):
    assert "SignatureDoesNotMatch" in open_page(framework).fail(*SEND, ROWQ_SECRET="wrong")
