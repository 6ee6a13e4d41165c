"""`rowq console` and `rowq serve` as processes of their own, and dead letters to show in them."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager


class Running:
    def __init__(self, process):
        self._process = process

    def __call__(self):
        """Return the last word of the next line that it prints."""
        return self._process.stdout.readline().split()[-1]

    @contextmanager
    def hanging(self):
        """It still accepts connections, and answers nothing."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


@contextmanager
def command(*arguments, **environment):
    with subprocess.Popen(
        [sys.executable, "-m", "rowq_cli", *arguments],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield Running(process)
        finally:
            process.kill()


def fail(client, name, bodies, *, dead="", error=None, **options):
    """Makes the queue and NAME-dead, and has each body fail its way there. Returns both."""
    target = client.create_queue(dead or f"{name}-dead")
    policy = {
        "deadLetterTargetArn": target.attributes("QueueArn")["QueueArn"],
        "maxReceiveCount": 1,
    }
    source = client.create_queue(name, RedrivePolicy=policy)
    expected = target.counts().available + len(bodies)
    for body in bodies:
        source.send(body, **options)
    while target.counts().available < expected:
        source.release_many(source.receive(10), error=error)
    return source, target
