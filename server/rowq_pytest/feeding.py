"""Feeding a Lambda handler from a queue, with the pump that a deployment runs."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rowq.engine import Delivery, Engine, ManualClock, Release, ReleaseOutcome, queue_name_in_arn
from rowq.pump.engine_source import EngineSource
from rowq.pump.failures import Failure, FunctionFailed
from rowq.pump.interfaces import Codes, Response
from rowq.pump.pump import Pump
from rowq.pump.settings import Settings
from rowq_cli.consume.local_function import Context, invoke

MAX_DELIVERIES = 100

Handler = Callable[..., object]


@dataclass
class Fed:
    """What became of each delivery, by message id. A failure comes with its recorded error."""

    handled: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    failed: list[tuple[str, str]] = field(default_factory=list)
    filtered: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _RecordingSource(EngineSource):
    fed: Fed = field(default_factory=Fed)
    _ids: dict[str, str] = field(default_factory=dict)
    _deliveries: Counter[str] = field(default_factory=Counter)

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        """Never wait, even for a limit, because that would move the test's clock."""
        name = queue_name_in_arn(self.arn)
        deliveries = await self.engine.receive(name, limit=limit, visibility_s=lease_s, wait_s=0)
        for each in deliveries:
            self._ids[each.receipt_handle] = each.message_id
            self._deliveries[each.message_id] += 1
            if self._deliveries[each.message_id] > MAX_DELIVERIES:
                raise RuntimeError(
                    f"Message {each.message_id} came back at once {MAX_DELIVERIES} times. Give "
                    f"{name} a visibility timeout or a dead-letter queue, or defer it for longer."
                )
        return deliveries

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> Codes:
        ids = self.fed.filtered if filtered else self.fed.handled
        ids += [self._ids[handle] for handle in handles]
        return await super().delete(handles, filtered=filtered)

    async def release(self, releases: Sequence[Release]) -> Codes:
        codes = await super().release(releases)
        for each, code in zip(releases, codes, strict=True):
            message_id = self._ids[each.receipt_handle]
            if each.outcome is ReleaseOutcome.DEFER:
                self.fed.deferred.append(message_id)
            # The pump follows a refused rejection with a retry, which is recorded instead.
            elif not (code and each.outcome is ReleaseOutcome.REJECT):
                self.fed.failed.append((message_id, each.error or ""))
        return codes


async def feed(
    engine: Engine,
    arn: str,
    handler: Handler,
    settings: Settings,
    on_error: Callable[[BaseException], object],
) -> Fed:
    def observed(event: object, context: Context) -> object:
        try:
            return handler(event, context)
        except Exception as error:
            on_error(error)
            raise
        except BaseException as error:
            # Raised as it is, pytest's `fail` or a `sys.exit` would end the server's event loop.
            failure = AssertionError(f"The handler raised {error!r}")
            on_error(failure)
            raise failure from error

    async def call(event: bytes) -> Response:
        request_id = str(uuid.uuid4())
        name = getattr(handler, "__name__", "handler")
        context = Context(name, time.monotonic() + settings.timeout_s, request_id)
        # The handler may call this server, so it must not block the event loop.
        response = await asyncio.to_thread(invoke, observed, event, context)
        if isinstance(response, Failure):
            raise FunctionFailed(response, request_id)
        return Response(response, request_id)

    source = _RecordingSource(engine, arn)
    # The pump has a clock of its own, so that a batching window does not move the test's.
    await Pump(source, call, settings, ManualClock(engine.clock.now_ms())).run(until_idle=True)
    return source.fed
