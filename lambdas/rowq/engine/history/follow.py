"""GetMessageHistory: following a message from queue to queue, and listing what happened to it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.errors import MessageNotFound
from rowq.engine.core.queue_type import QueueType
from rowq.engine.history.stays import Stay, read_stay
from rowq.engine.model.events import Event, EventType, Place
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.operations.get_message import check_message_id
from rowq.engine.queues.repository import QueueRepository
from rowq.store import StoreError

# Each stay takes a few reads in sequence.
MAX_STAYS = 50

# Whether the caller may read the messages of the queue that has this name.
MayRead = Callable[[str], Awaitable[bool]]


class History(NamedTuple):
    events: list[Event]
    # Why the events stop before the message's present state or its end. Otherwise None.
    incomplete_reason: str | None


class _CannotFollow(Exception):
    """The message cannot be followed further. The text says why."""


class Follower:
    """Builds the history of one message. Create a new one for each call."""

    def __init__(self, queues: QueueRepository, first: QueueType, may_read: MayRead | None) -> None:
        self._queues = queues
        self._first = first
        self._may_read = may_read or _may_read_all
        self._events: list[Event] = []
        # Where to insert an earlier queue's failures, once a later copy of the message has them.
        self._missing_failures_at: int | None = None

    async def history(self, message_id: str) -> History:
        check_message_id(message_id)
        reason = None
        try:
            await self._follow(Place(self._first.name, message_id))
        except _CannotFollow as lost:
            if not self._events:
                raise MessageNotFound(str(lost)) from None
            reason = str(lost)
        # A replay can take place at any point of the original's life.
        replays = [each for each in self._events if each.type is EventType.REPLAYED]
        events = [each for each in self._events if each.type is not EventType.REPLAYED]
        for replay in replays:
            later = (index for index, each in enumerate(events) if each.time_ms > replay.time_ms)
            events.insert(next(later, len(events)), replay)
        return History([await self._as_shown(each) for each in events], reason)

    async def _follow(self, place: Place) -> None:
        known_as = place.message_id
        redrives: list[Event] = []
        for _ in range(MAX_STAYS):
            try:
                name, stay = await self._find(place, known_as)
            except _CannotFollow:
                if not redrives:
                    raise
                # The dead-letter queue no longer records the redrive, but the source queue does.
                ending, redrives = redrives[0], []
            else:
                self._add(Place(name, known_as), stay, is_expected=name == place.queue)
                if stay.is_in_queue:
                    return
                if stay.ending is None:
                    raise _CannotFollow(
                        f"The message has left {name}, but how has not been recorded."
                    )
                ending = stay.ending
                redrives = [each for each in stay.copies if each.type is EventType.REDRIVEN]
            if ending.destination is None:
                self._events.append(ending)
                return
            place = ending.destination
            known_as = place.message_id if ending.type is EventType.REDRIVEN else known_as
            self._events.append(ending._replace(destination=Place(place.queue, known_as)))
        raise _CannotFollow(
            f"The message has moved more than {MAX_STAYS} times. Ask again by its last id."
        )

    async def _find(self, place: Place, known_as: str) -> tuple[str, Stay]:
        """A queue without an archive keeps no trace of a dead letter, so look where it would go."""
        queue, stay = await self._read(place)
        reason, names = _why_unknown(queue), [queue.name]
        while stay is None:
            policy = queue.record.redrive_policy
            if policy is None or policy.target in names or len(names) == MAX_STAYS:
                raise _CannotFollow(reason)
            names.append(policy.target)
            try:
                queue, stay = await self._read(Place(policy.target, known_as))
            except _CannotFollow as lost:
                raise _CannotFollow(f"{reason} It could also be a dead letter. {lost}") from None
        return queue.name, stay

    async def _read(self, place: Place) -> tuple[QueueType, Stay | None]:
        name, first = place.queue, self._first
        if name == first.name:
            return first, await read_stay(first, place.message_id)
        if not await self._may_read(name):
            raise _CannotFollow(
                "Following it into the next queue takes the right to consume that queue."
            )
        try:
            if (record := await self._queues.find(name)) is None:
                raise _CannotFollow(f"The queue {name} has been deleted.")
            queue = first.with_record(record)
            return queue, await read_stay(queue, place.message_id)
        except StoreError as error:
            if type(error) is not StoreError:
                raise
            # A direct client's role is refused by the store, and not by `may_read`.
            raise _CannotFollow(f"The next queue could not be read: {error}") from None

    def _add(self, place: Place, stay: Stay, *, is_expected: bool) -> None:
        """Add a stay's events. `is_expected` means that the last event led to this queue."""
        events, (sent_ms, dead_lettered_ms) = self._events, stay.arrival
        is_first = not events
        if is_first:
            events.append(Event(EventType.SENT, sent_ms, copy_of=stay.copy_of))
        if dead_lettered_ms and (is_first or not is_expected):
            self._missing_failures_at = self._missing_failures_at or len(events)
            events.append(Event(EventType.DEAD_LETTERED, dead_lettered_ms, place))
        if stay.failures is None:
            self._missing_failures_at = self._missing_failures_at or len(events)
        elif at := self._missing_failures_at:
            since_ms = events[at - 1].time_ms - CLOCK_BOUND_MS
            events[at:at] = [
                each
                for each in _failed(stay.earlier_failures)
                if each.time_ms >= since_ms and each not in events
            ]
            self._missing_failures_at = None
        events += _failed(stay.failures or ())
        events += [each for each in stay.copies if each.type is EventType.REPLAYED]

    async def _as_shown(self, event: Event) -> Event:
        """Hide a destination that the caller may not read. A dead-letter queue is no secret."""
        name = event.destination.queue if event.destination else self._first.name
        is_public = name == self._first.name or event.type is EventType.DEAD_LETTERED
        return (
            event if is_public or await self._may_read(name) else event._replace(destination=None)
        )


async def _may_read_all(name: str) -> bool:
    return True


def _failed(failures: Sequence[FailedDelivery]) -> list[Event]:
    return [Event(EventType.FAILED, each.time_ms, failure=each) for each in failures]


def _why_unknown(queue: QueueType) -> str:
    if queue.record.archive_s:
        return (
            f"The message is not in the archive of {queue.name}. An archive has only the messages "
            "sent since it was turned on, and keeps each for ArchiveSeconds after it has left."
        )
    return (
        f"The history of a message that has left {queue.name} needs the archive, which is off. "
        "Set ArchiveSeconds to keep later messages."
    )
