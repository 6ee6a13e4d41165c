"""`rowq serve` as a process of its own."""

import http.client
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.behaviour.clients import Queue, connect
from tests.behaviour.harness import PATIENCE_S

ROWQ = Path(sys.executable).with_name("rowq")


class Served:
    def __init__(self, process):
        self.process = process
        self.banner = ""
        while not self.banner.endswith("\nEOF\n"):
            line = process.stdout.readline()
            assert line, process.stderr.read()
            self.banner += line
        self.endpoint = re.match(r"rowq is listening on (\S+)", self.banner)[1]
        self.port = int(self.endpoint.rpartition(":")[2])

    def queue(self, **options):
        sqs = connect(self.endpoint, **options)
        return Queue(sqs, sqs.create_queue(QueueName="jobs")["QueueUrl"])

    def connection(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status, and what was logged."""
        self.process.send_signal(how)
        _, logged = self.process.communicate(timeout=PATIENCE_S)
        return self.process.returncode, logged


@pytest.fixture
def launch(tmp_path):
    processes = []

    def start(*arguments, limits=None, within=(), **environment):
        """`limits` are the operating system's, and `within` is a command that runs the server."""

        def set_limits():
            for kind, values in limits.items():
                resource.setrlimit(kind, values)

        process = subprocess.Popen(
            [*within, ROWQ, "serve", "--port", "0", *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=limits and set_limits,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def serve(launch):
    return lambda *arguments, **environment: Served(launch(*arguments, **environment))


@pytest.fixture
def startup_error(launch):
    """Start a server that must fail, and return its one-line error."""

    def run(*arguments, **environment):
        process = launch(*arguments, **environment)
        printed, logged = process.communicate(timeout=PATIENCE_S * 3)
        assert (process.returncode, printed) == (1, "")
        (line,) = logged.splitlines()
        return line

    return run
