"""Moving messages between two services. Each is deleted at one only once the other has it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

import rowq
from rowq.client.messages import send_members, size_bytes
from rowq.client.sync.batching import Batches
from rowq.client.sync.heartbeat import Heartbeat
from rowq.client.transport import Members
from rowq.engine import MAX_BATCH
from rowq.store.payloads import Payload
from rowq_cli.connection import cause_of
from rowq_cli.terminal import note, pluralise
from rowq_cli.transfer.send_validator import SendValidator

# This is shorter than FIFO's deduplication window, so a killed mover's batch is not duplicated.
LEASE_S = 150
# Only a long poll queries all of SQS's servers, so only a long poll shows that a queue is empty.
POLL_S = 2
RETRY_PAUSE_S = 5
REFRESH_S = 0.2
_TRACE = "AWSTraceHeader"


@dataclass
class Mover:
    """Moves one queue's messages. It is thread-safe.

    Each receive counts toward the source's dead-letter limit. So a message is received once, and
    its lease is extended until it has arrived or the mover stops.
    """

    source: rowq.Queue
    target: rowq.Queue
    moved: int = 0
    # By message id. Each stays leased until the end, which also blocks the rest of its FIFO group.
    rejected: dict[str, rowq.Message] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._validator = SendValidator(self.target)
        self._lock = threading.Lock()
        self._heartbeat = Heartbeat(LEASE_S)
        self._rejected_leases = ExitStack()

    @contextmanager
    def holding_leases(self) -> Iterator[None]:
        """Renew leases while `drain` runs, and release the rejected messages at the end."""
        try:
            with self._heartbeat.running(), self._rejected_leases:
                yield
        finally:
            self._release(list(self.rejected.values()))

    def drain(self, stop: threading.Event, *, follow: bool) -> None:
        while not stop.is_set():
            try:
                batch = self.source.receive(MAX_BATCH, wait=POLL_S, lease=LEASE_S)
            except rowq.RowqError as error:
                _pause_before_retry(error, stop, follow=follow)
                continue
            has_new = any(message.id not in self.rejected for message in batch)
            self._move(self._acceptable(batch), stop, follow=follow)
            if not (has_new or follow):
                return

    def _release(self, messages: Sequence[rowq.Message]) -> None:
        try:
            # The source may be SQS, which ends a lease only in this way.
            self.source.extend_many(messages, lease=0)
        except rowq.BatchError as error:
            note(
                f"Could not release {pluralise(len(messages) - error.succeeded)} "
                f"at the source, where each returns within {LEASE_S}s. {cause_of(error)}"
            )

    def _acceptable(self, batch: list[rowq.Message]) -> list[rowq.Message]:
        """Validate first, because a send that rejects one message still accepts the next."""
        acceptable, blocked = [], set()
        for message in batch:
            if message.group_id in blocked:
                rejection_reason: str | None = "An earlier message of its group stays."
            elif Payload.in_body(message.body):
                rejection_reason = "rowq holds its large payload, which `rowq export` can carry."
            else:
                rejection_reason = self._validator.rejection_reason(self._members(message))
            if rejection_reason is None:
                acceptable.append(message)
                continue
            if self.source.is_fifo:
                blocked.add(message.group_id)
            if message.id not in self.rejected:
                note(f"{message.id} stays at the source. {rejection_reason}")
            self.rejected[message.id] = message
            self._rejected_leases.enter_context(self._heartbeat.renewing(message))
        return acceptable

    def _move(self, messages: list[rowq.Message], stop: threading.Event, *, follow: bool) -> None:
        """After a failure, only the sends and deletes that are still missing are repeated."""
        unsent, undeleted = list(messages), list[rowq.Message]()
        try:
            with self._heartbeat.renewing(*messages):
                while unsent or undeleted:
                    try:
                        self._attempt(unsent, undeleted)
                    except rowq.RowqError as error:
                        if not _pause_before_retry(error, stop, follow=follow):
                            break
        finally:
            self._release(unsent)
            if undeleted:
                note(
                    f"{pluralise(len(undeleted))} arrived but could not be deleted at the source, "
                    "and may arrive twice."
                )

    def _attempt(self, unsent: list[rowq.Message], undeleted: list[rowq.Message]) -> None:
        """Each message leaves the first list when it is sent, and the second when it is deleted."""

        def arrived(message: rowq.Message, _: Members) -> None:
            unsent.remove(message)
            undeleted.append(message)
            with self._lock:
                self.moved += 1

        try:
            Batches[rowq.Message](
                partial(self.target.call, "SendMessageBatch"),
                self._members,
                size_bytes,
                arrived,
                stop_at_failure=True,
            ).run(list(unsent))
        finally:
            self._delete(undeleted)

    def _delete(self, undeleted: list[rowq.Message]) -> None:
        """Delete the messages that have arrived, even if another consumer has leased them since."""
        try:
            self.source.delete_many(undeleted)
        except rowq.BatchError as error:
            undeleted[:] = list(error.rest)
            causes = []
            for _, message, cause in error.failures:
                if isinstance(cause, rowq.LeaseLost):
                    note(f"{message.id} arrived after its lease had ended, and may arrive twice.")
                else:
                    undeleted.append(message)
                    causes.append(cause)
            if causes:
                raise causes[0] from None
        else:
            undeleted.clear()

    def _members(self, message: rowq.Message) -> Members:
        members = send_members(
            rowq.Outgoing(
                message.body,
                attributes=message.typed_attributes,
                # It has already waited out its queue's delay.
                delay=None if self.target.is_fifo else 0,
                group_id=message.group_id,
                # The id is unique, so a message that is moved twice is delivered only once.
                deduplication_id=message.id if self._validator.queue.deduplication_s else None,
            )
        )
        if trace := message.system_attributes.get(_TRACE):
            members["MessageSystemAttributes"] = {
                _TRACE: {"DataType": "String", "StringValue": trace}
            }
        return members


def _pause_before_retry(error: rowq.RowqError, stop: threading.Event, *, follow: bool) -> bool:
    """Pause before a retry, or raise if the error is final. Return False if told to stop."""
    cause = cause_of(error)
    if not (follow and isinstance(cause, rowq.Unavailable)):
        raise error
    note(f"{cause} Trying again in {RETRY_PAUSE_S}s.")
    return not stop.wait(RETRY_PAUSE_S)


def run(
    movers: Sequence[Mover],
    stop: threading.Event,
    on_progress: Callable[[int], None],
    *,
    parallel: int,
    follow: bool,
) -> None:
    """Move until every source is empty or `stop` is set. Batches in progress are finished."""
    with ExitStack() as leases, ThreadPoolExecutor(len(movers) * parallel) as threads:
        for mover in movers:
            leases.enter_context(mover.holding_leases())
        drains = [
            threads.submit(mover.drain, stop, follow=follow) for mover in [*movers] * parallel
        ]
        try:
            while not all(drain.done() for drain in drains):
                for drain in wait(drains, REFRESH_S, FIRST_EXCEPTION).done:
                    drain.result()
                on_progress(sum(mover.moved for mover in movers))
        finally:
            stop.set()
    for drain in drains:
        drain.result()
