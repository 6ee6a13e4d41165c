"""What a check is given, and the two ways in which it can end other than by passing."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from typing import NamedTuple, cast

import boto3

import rowq
from rowq.client.http import HttpTransport
from rowq.client.values import Setting
from rowq.engine import MAX_BATCH

PREFIX = "rowq-check-"
# Longer than any check leaves its queue unused.
EXPIRY_S = 300
# For what happens behind a call: a move task's execution, the stream's counters.
PATIENCE_S = 40
# A new event source mapping can take minutes to start reading the stream.
STREAM_ATTEMPTS = 15
POLL_S = 0.5
WAIT_S = 10


class Wrong(Exception):
    """The service answered, but not as it should. `cause` is given if it is not the check's own."""

    def __init__(self, seen: str, cause: str | None = None) -> None:
        super().__init__(seen)
        self.cause = cause


class Skipped(Exception):
    """The text says why the check does not apply."""


class Check(NamedTuple):
    name: str
    # Returns what it saw.
    run: Callable[["Trial"], str]
    # What is most likely behind its failure, unless the error itself says.
    cause: str


class Trial:
    """One run.

    If a stack was named, `on_stack` takes the options of `rowq.connect`, and `open_session` gives
    a session in the stack's account and region.
    """

    def __init__(
        self,
        client: rowq.Client,
        on_stack: Callable[..., rowq.Client] | None = None,
        open_session: Callable[[], boto3.Session] | None = None,
    ) -> None:
        self._open_session = open_session
        self.client = client
        self.transport = cast(HttpTransport, client.transport)
        self.on_stack = on_stack
        self.prefix = f"{PREFIX}{secrets.token_hex(4)}-"
        self.latencies_ms: dict[str, dict[str, int]] = {}
        self._removals: dict[str, Callable[[], object]] = {}
        self._over = False
        # Held while something is made, so that nothing appears after `clear`.
        self._making = threading.Lock()

    @property
    def is_deployed(self) -> bool:
        """The local server has no TLS."""
        return self.on_stack is not None or self.transport.url.startswith("https:")

    def stack(self, **options: object) -> rowq.Client:
        if self.on_stack is None:
            raise Skipped("It needs --stack.")
        return self.on_stack(**options)

    def aws(self) -> boto3.Session:
        if self._open_session is None:
            raise Skipped("It needs --stack.")
        return self._open_session()

    def queue(self, name: str, /, **attributes: Setting) -> rowq.Queue:
        """A scratch queue. It deletes itself in the end, should this process be killed."""
        queue = self.client.queue(self.prefix + name)
        with self._making:
            self._require_running()
            # First, because a call whose answer is lost may have made it.
            self._removals[queue.name] = queue.delete
            try:
                return self.client.create_queue(
                    queue.name, tags=None, IdleExpirySeconds=EXPIRY_S, **attributes
                )
            except rowq.RowqError as error:
                if not error.uncertain:
                    del self._removals[queue.name]
                raise

    def key(self, queue: rowq.Queue) -> str:
        """A key that may only send to a scratch queue. Its secret never leaves this process."""
        access = rowq.Access(self.client)
        with self._making:
            self._require_running()
            key = access.create_key(queue.name, send=queue.name)
            self._removals[f"the key {key.id}"] = lambda: access.revoke_key(key.id)
        return key.credentials

    def clear(self) -> dict[str, rowq.RowqError]:
        """Remove all that was made, and let nothing more be. Returns what is left, and why."""
        with self._making:
            self._over = True
        left = {}

        def remove(label: str, removal: Callable[[], object]) -> None:
            try:
                with suppress(rowq.QueueNotFound):
                    removal()
            except rowq.RowqError as error:
                left[label] = error

        # On DynamoDB each deletion takes a second.
        with ThreadPool(8) as pool:
            pool.starmap(remove, list(self._removals.items()))
        return left

    def _require_running(self) -> None:
        if self._over:
            raise Skipped("The run is over.")


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise Wrong(f"{what}: {str(found)[:200]}, not {str(wanted)[:200]}.")


def take(queue: rowq.Queue) -> rowq.Message:
    for message in queue.receive(wait=WAIT_S, lease=EXPIRY_S):
        return message
    raise Wrong(f"A message that was sent did not arrive within {WAIT_S} s.")


def bodies(queue: rowq.Queue) -> list[str]:
    """Of all that can be received now."""
    return [message.body for message in queue.receive(MAX_BATCH, wait=0, lease=EXPIRY_S)]


def eventually(read: Callable[[], object], wanted: object, what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while (found := read()) != wanted and time.monotonic() < deadline:
        time.sleep(POLL_S)
    expect(found, wanted, f"{what} after {PATIENCE_S} s")
