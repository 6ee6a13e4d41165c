"""Moving messages between two services. Each is deleted at one only once the other has it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import rowq
from rowq.client.batching import Batches
from rowq.client.heartbeat import Heartbeat
from rowq.client.messages import send_members, size_bytes
from rowq.client.transport import Members
from rowq.engine import MAX_BATCH
from rowq.store.payloads import Payload
from rowq_cli.connection import cause_of
from rowq_cli.terminal import counted, note
from rowq_cli.transfer.rules import Rules

# Shorter than FIFO's deduplication window, so that a batch of a killed mover arrives only once.
LEASE_S = 150
# Only a long poll asks all of SQS's servers, so only its silence means that a queue is empty.
POLL_S = 2
RETRY_PAUSE_S = 5
REFRESH_S = 0.2
_TRACE = "AWSTraceHeader"


@dataclass
class Mover:
    """Threads may share it.

    Each receive counts toward the source's dead-letter limit. So a message is received once, and
    its lease is extended until it has arrived or the mover stops.
    """

    source: rowq.Queue
    target: rowq.Queue
    moved: int = 0
    # By id. Each keeps its lease until the end, which also holds back the rest of a FIFO group.
    refused: dict[str, rowq.Message] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._rules = Rules(self.target)
        self._lock = threading.Lock()
        self._heartbeat = Heartbeat(LEASE_S)
        self._refused_leases = ExitStack()

    @contextmanager
    def holding_leases(self) -> Iterator[None]:
        """Around all calls of `drain`. The messages that were refused are released at the end."""
        try:
            with self._heartbeat.running(), self._refused_leases:
                yield
        finally:
            self._give_back(list(self.refused.values()))

    def drain(self, stop: threading.Event, *, follow: bool) -> None:
        while not stop.is_set():
            try:
                batch = self.source.receive(MAX_BATCH, wait=POLL_S, lease=LEASE_S)
            except rowq.RowqError as error:
                _wait_out(error, stop, follow=follow)
                continue
            news = any(message.id not in self.refused for message in batch)
            self._move(self._acceptable(batch), stop, follow=follow)
            if not (news or follow):
                return

    def _give_back(self, messages: Sequence[rowq.Message]) -> None:
        try:
            self.source.release_many(messages)
        except rowq.BatchError as error:
            note(
                f"Could not release {counted(len(messages) - error.succeeded)} at the source, "
                f"where each returns within {LEASE_S}s. {cause_of(error)}"
            )

    def _acceptable(self, batch: list[rowq.Message]) -> list[rowq.Message]:
        """Judged beforehand, as a send that refused one of a group would still take the next."""
        acceptable, blocked = [], set()
        for message in batch:
            if message.group_id in blocked:
                objection: str | None = "An earlier message of its group stays."
            elif Payload.in_body(message.body):
                objection = "rowq holds its large payload, which `rowq export` can carry."
            else:
                objection = self._rules.objection(self._members(message))
            if objection is None:
                acceptable.append(message)
                continue
            if self.source.is_fifo:
                blocked.add(message.group_id)
            if message.id not in self.refused:
                note(f"{message.id} stays at the source. {objection}")
            self.refused[message.id] = message
            self._refused_leases.enter_context(self._heartbeat.renewing(message))
        return acceptable

    def _move(self, messages: list[rowq.Message], stop: threading.Event, *, follow: bool) -> None:
        """After a failure, only the sends and deletes that are still missing are repeated."""
        unsent, undeleted = list(messages), list[rowq.Message]()
        try:
            with ExitStack() as leases:
                for message in messages:
                    leases.enter_context(self._heartbeat.renewing(message))
                while unsent or undeleted:
                    try:
                        self._attempt(unsent, undeleted)
                    except rowq.RowqError as error:
                        if not _wait_out(error, stop, follow=follow):
                            break
        finally:
            self._give_back(unsent)
            if undeleted:
                note(
                    f"{counted(len(undeleted))} arrived but could not be deleted at the source, "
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
                lambda entries: self.target.call("SendMessageBatch", Entries=entries),
                self._members,
                size_bytes,
                arrived,
                stop_at_failure=True,
            ).run(list(unsent))
        finally:
            self._delete(undeleted)

    def _delete(self, undeleted: list[rowq.Message]) -> None:
        """Whoever holds its lease by now, a message that has arrived must leave the source."""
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
                # No other message has this id, and one that is moved twice arrives once.
                deduplication_id=message.id if self._rules.queue.deduplication_s else None,
            )
        )
        if trace := message.system_attributes.get(_TRACE):
            members["MessageSystemAttributes"] = {
                _TRACE: {"DataType": "String", "StringValue": trace}
            }
        return members


def _wait_out(error: rowq.RowqError, stop: threading.Event, *, follow: bool) -> bool:
    """Raises an error that is not to be retried. Returns False if the mover is to stop."""
    cause = cause_of(error)
    if not (follow and isinstance(cause, rowq.Unavailable)):
        raise error
    note(f"{cause} Trying again in {RETRY_PAUSE_S}s.")
    return not stop.wait(RETRY_PAUSE_S)


def run(
    movers: Sequence[Mover],
    stop: threading.Event,
    reached: Callable[[int], None],
    *,
    parallel: int,
    follow: bool,
) -> None:
    """Until every source is empty, or `stop` is set. A batch that has been begun is finished."""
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
                reached(sum(mover.moved for mover in movers))
        finally:
            stop.set()
    for drain in drains:
        drain.result()
