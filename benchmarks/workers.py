"""Messages a second through one worker process, beside Celery and Dramatiq on the same server."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import rowq
from benchmarks.figures import Figure
from benchmarks.servers import SERVE, data_folder
from tests.rig import loopback

ROUNDS = 3
MESSAGES = 20_000
WARM_UP_MESSAGES = 200
RUN_S = 3
START_S = 60
BUDGET = 2

_APPS = Path(__file__).parent / "worker_apps"
_ENVIRONMENTS = Path(__file__).parent.parent / "tests/clients/.venv"


class Worker(NamedTuple):
    python: str | Path
    # The arguments of `python -m`.
    command: str
    # A file that sends one task in the framework's own format.
    sender: str | None = None


OURS = "rowq, async"
WORKERS = {
    OURS: Worker(sys.executable, "rowq_cli worker rowq_app:awaiting {queue}"),
    "rowq, plain": Worker(sys.executable, "rowq_cli worker rowq_app:plain {queue}"),
    "Celery": Worker(
        _ENVIRONMENTS / "current/bin/python",
        "celery -A celery_app worker --pool solo --prefetch-multiplier 0",
        "celery_app.py",
    ),
    "Dramatiq": Worker(
        _ENVIRONMENTS / "aio/bin/python", "dramatiq dramatiq_app --processes 1", "dramatiq_app.py"
    ),
}


def run() -> Iterator[Figure]:
    port = loopback.free_port()
    endpoint = f"http://{loopback.HOST}:{port}"
    with (
        data_folder() as data,
        loopback.serving([*SERVE, "--port", str(port), "--data", data], port),
        rowq.connect(endpoint) as client,
    ):
        # The workers take turns, so that a slow period of the machine affects them all.
        rounds = [
            {
                name: _rate(worker, client.create_queue(f"jobs-{turn}-{place}"), endpoint)
                for place, (name, worker) in enumerate(WORKERS.items())
            }
            for turn in range(ROUNDS)
        ]
    for name in WORKERS:
        yield Figure(name, median(rates[name] for rates in rounds))
    for peer in ("Celery", "Dramatiq"):
        ratios = [rates[OURS] / rates[peer] for rates in rounds]
        yield Figure.median_of(f"{OURS} / {peer}", ratios, at_least=BUDGET)


def _rate(worker: Worker, queue: rowq.Queue, endpoint: str) -> float:
    environment = os.environ | {"ROWQ_ENDPOINT_URL": endpoint, "QUEUE": queue.name}
    body = '{"number": 1}'
    if worker.sender:
        subprocess.run([worker.python, worker.sender], cwd=_APPS, env=environment, check=True)
        [sample] = queue.receive()
        sample.delete()
        body = sample.body
    queue.send_many([body] * MESSAGES)
    command = [worker.python, "-m", *worker.command.format(queue=queue.name).split()]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, cwd=_APPS, env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            _wait_until_left(queue, MESSAGES - WARM_UP_MESSAGES, START_S)
            began_s, before = time.monotonic(), sum(queue.counts())
            after = _wait_until_left(queue, WARM_UP_MESSAGES, RUN_S)
            taken_s = time.monotonic() - began_s
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        # A framework also deletes a message that it cannot run.
        if "Traceback" in (output := log.read()) or before == after:
            raise RuntimeError(f"{command} did not run its messages:\n{output[:4000]}")
    return (before - after) / taken_s


def _wait_until_left(queue: rowq.Queue, at_most: int, timeout_s: float) -> int:
    """Return how many messages have not been deleted."""
    deadline_s = time.monotonic() + timeout_s
    while (left := sum(queue.counts())) > at_most and time.monotonic() < deadline_s:
        time.sleep(0.1)
    return left
