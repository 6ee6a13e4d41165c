"""The context that every check receives, and the assertions that checks share."""

import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, cast

import boto3
from botocore.awsrequest import AWSResponse

import rowq
from rowq.client.sync.http import HttpTransport
from rowq.engine import MAX_BATCH
from rowq_cli.check.raw_requests import json_request, send_once

PREFIX = "rowq-check-"
# This is longer than any check leaves its queue unused.
EXPIRY_S = 300
# How long to wait for background work, such as a move task or the stream's counters.
TIMEOUT_S = 40
# A new event source mapping can take minutes to start reading the stream.
STREAM_ATTEMPTS = 15
POLL_S = 0.5
WAIT_S = 10


class CheckFailed(Exception):
    """The service responded incorrectly. `cause` overrides the check's usual likely cause."""

    def __init__(self, seen: str, cause: str | None = None) -> None:
        super().__init__(seen)
        self.cause = cause


class CheckSkipped(Exception):
    """The message says why the check does not apply."""


class Check(NamedTuple):
    name: str
    # Returns a sentence that says what was verified.
    run: Callable[["CheckContext"], str]
    # The most likely cause of a failure, shown unless the error points to another.
    cause: str


def check(cause: str) -> Callable[[Callable[["CheckContext"], str]], Check]:
    return lambda run: Check(run.__name__.replace("_", "-"), run, cause)


class CheckContext:
    """The state of one run of `rowq check`, including the queues and keys to clean up.

    If a stack was named, `on_stack` connects to it with the options of `rowq.connect`,
    `open_session` returns a boto3 session in the stack's account and region, and
    `read_outputs` returns the stack's outputs.
    """

    def __init__(
        self,
        client: rowq.Client,
        on_stack: Callable[..., rowq.Client] | None = None,
        open_session: Callable[[], boto3.Session] | None = None,
        read_outputs: Callable[[boto3.Session], Mapping[str, str]] = lambda _: {},
    ) -> None:
        self._read_outputs = read_outputs
        self._open_session = open_session
        self.client = client
        self.transport = cast(HttpTransport, client.transport)
        self.on_stack = on_stack
        self.prefix = f"{PREFIX}{secrets.token_hex(4)}-"
        self.latencies_ms: dict[str, dict[str, int]] = {}
        self._removals: dict[str, Callable[[], object]] = {}
        self._is_finished = False
        # Held while a queue or key is created, so that none is created after `clean_up`.
        self._creation_lock = threading.Lock()

    @property
    def is_deployed(self) -> bool:
        """An HTTPS endpoint is assumed to be a deployed stack."""
        return self.on_stack is not None or self.transport.url.startswith("https:")

    def stack(self, **options: object) -> rowq.Client:
        if self.on_stack is None:
            raise CheckSkipped("It needs --stack.")
        return self.on_stack(**options)

    def aws(self) -> boto3.Session:
        if self._open_session is None:
            raise CheckSkipped("It needs --stack.")
        return self._open_session()

    def output(self, name: str) -> str:
        outputs = self._read_outputs(self.aws())
        if name not in outputs:
            raise CheckSkipped(f"The stack has no output {name}.")
        return outputs[name]

    def post(self, action: str, url: str | None = None, **members: object) -> AWSResponse:
        """Send one signed request, without the library's retries and its reading of errors."""
        request = json_request(url or self.transport.url, action, **members)
        return send_once(request, self.transport.sign)

    def queue(self, name: str, /, **attributes: Any) -> rowq.Queue:
        """Create a temporary queue. It expires by itself if this process is killed."""
        queue = self.client.queue(self.prefix + name)
        with self._creation_lock:
            self._require_running()
            # Register the removal first: the queue may be created even if the response is lost.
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
        """Create a key that may only send to this queue. Its secret never leaves this process."""
        access = rowq.Access(self.client)
        with self._creation_lock:
            self._require_running()
            key = access.create_key(queue.name, send=queue.name)
            self._removals[f"the key {key.id}"] = lambda: access.revoke_key(key.id)
        return key.credentials

    def clean_up(self) -> dict[str, rowq.RowqError]:
        """Delete everything that was created. Return the error for each deletion that failed."""
        with self._creation_lock:
            self._is_finished = True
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
        if self._is_finished:
            raise CheckSkipped("The run is over.")


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise CheckFailed(f"{what}: {str(found)[:200]}, not {str(wanted)[:200]}.")


def receive_one(queue: rowq.Queue) -> rowq.Message:
    for message in queue.receive(wait=WAIT_S, lease=EXPIRY_S):
        return message
    raise CheckFailed(f"A message that was sent did not arrive within {WAIT_S} s.")


def receive_bodies(queue: rowq.Queue) -> list[str]:
    """Receive one batch without waiting, and return its bodies."""
    return [message.body for message in queue.receive(MAX_BATCH, wait=0, lease=EXPIRY_S)]


def eventually(read: Callable[[], object], wanted: object, what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while (found := read()) != wanted and time.monotonic() < deadline:
        time.sleep(POLL_S)
    expect(found, wanted, f"{what} after {TIMEOUT_S} s")
