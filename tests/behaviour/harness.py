"""The server that users' tests get, with what our own tests need besides."""

import time

from rowq_pytest import server

ACCOUNT = "123456789012"
PATIENCE_S = 20


def wait_until(condition):
    """Wait for another thread or process to get somewhere."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)


class Server(server.Server):
    def __init__(self):
        super().__init__(ACCOUNT)

    def wait_for_polls(self, count=1):
        wait_until(lambda: self.clock.waiting == count)
