"""A Python handler, run as Lambda runs it: one call at a time in each process."""

import asyncio
import json
import multiprocessing
import signal
import sys
import time
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name

from rowq.client.error_text import drop_own_frames, error_text
from rowq.engine import ReleaseOutcome
from rowq.pump.failures import Failure, FunctionFailed, thrown
from rowq.pump.interfaces import NotInvoked, Response


@dataclass
class Context:
    """What Lambda passes as a handler's second argument."""

    function_name: str
    _deadline_s: float
    aws_request_id: str
    function_version: str = "$LATEST"
    invoked_function_arn: str = "arn:aws:lambda:us-east-1:000000000000:function:local"
    memory_limit_in_mb: str = "128"
    log_group_name: str = "local"
    log_stream_name: str = "local"
    identity: None = None
    client_context: None = None
    tenant_id: None = None

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline_s - time.monotonic()) * 1000))


class LocalFunction:
    def __init__(self, handler: str, timeout_s: int) -> None:
        self._handler = handler
        self._timeout_s = timeout_s
        self._idle: list[_Instance] = []

    def warm(self) -> None:
        """Raises `NotInvoked` if the handler cannot be loaded."""
        self._idle.append(_Instance(self._handler, self._timeout_s))

    async def call(self, event: bytes) -> Response:
        if self._idle:
            instance = self._idle.pop()
        else:
            instance = await asyncio.to_thread(_Instance, self._handler, self._timeout_s)
        request_id = str(uuid.uuid4())
        response = await asyncio.to_thread(instance.call, event, request_id)
        self._idle.append(instance)
        if isinstance(response, Failure):
            raise FunctionFailed(response, request_id)
        return Response(response, request_id)

    def close(self) -> None:
        for instance in self._idle:
            instance.end()


class _Instance:
    def __init__(self, handler: str, timeout_s: int) -> None:
        self._timeout_s = timeout_s
        processes = multiprocessing.get_context("spawn")
        self._pipe, far_end = processes.Pipe()
        self._process = processes.Process(target=_serve, args=(far_end, handler, timeout_s))
        self._process.start()
        far_end.close()
        try:
            fault = self._pipe.recv()
        except EOFError:
            fault = "its process ended"
        except KeyboardInterrupt:
            # The process ignores Ctrl-C, and Python would wait for it before exiting.
            self.end()
            raise
        if fault:
            self.end()
            raise NotInvoked(f"Could not load {handler}: {fault}")

    def call(self, event: bytes, request_id: str) -> bytes | Failure:
        """Return the handler's exception as a `Failure`. Raise if the process has had to end."""
        try:
            self._pipe.send((event, request_id))
            if self._pipe.poll(self._timeout_s):
                response: bytes | Failure = self._pipe.recv()
                return response
            reason = f"The function timed out after {self._timeout_s} s."
        except (EOFError, OSError):
            reason = "The function did not return. Its process ended."
        self.end()
        raise FunctionFailed(Failure(reason), request_id)

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(pipe: Connection, name: str, timeout_s: int) -> None:
    # Ctrl-C signals the whole process group, but the pump decides when this process ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    sys.path.insert(0, str(Path.cwd()))
    # The command can end at any time, even while the handler is being imported.
    with suppress(EOFError, ConnectionError):
        try:
            handler = resolve_name(name)
        except Exception as error:
            pipe.send(f"{type(error).__name__}: {error}")
            return
        pipe.send("" if callable(handler) else "it is not a function. Write MODULE:HANDLER.")
        while True:
            event, request_id = pipe.recv()
            context = Context(name, time.monotonic() + timeout_s, request_id)
            response = invoke(handler, event, context)
            sys.stdout.flush()
            pipe.send(response)


def invoke(handler: Callable[..., object], event: bytes, context: Context) -> bytes | Failure:
    try:
        return json.dumps(handler(json.loads(event), context), default=_number).encode()
    except Exception as error:
        drop_own_frames(error)
        failure = thrown(type(error).__name__, str(error), error_text(error))
        if failure.outcome is not ReleaseOutcome.DEFER:
            traceback.print_exception(error)
        return failure


def _number(value: object) -> float:
    """Accept a Decimal, as Lambda's runtime does: boto3 returns DynamoDB's numbers as Decimals."""
    if isinstance(value, Decimal):
        return float(value)
    raise TypeError(f"A handler cannot return a {type(value).__name__}.")
