"""Decides which queue a worker polls next, and how. Queues take turns by weighted fair queuing."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from rowq.client.errors import InvalidRequest
from rowq.engine import MAX_BATCH

MAX_BACKOFF_S = 30
# A queue whose messages trickle in is skipped for as little as this fraction of the usual time.
MIN_SKIP_FRACTION = 1 / 32
MAX_RECEIVES_AT_ONCE = 10


class _Queue(Protocol):
    @property
    def is_fifo(self) -> bool: ...


Q = TypeVar("Q", bound=_Queue)


class Polling(NamedTuple):
    # The length of a long poll.
    wait_s: int
    # How long a queue that was empty is skipped.
    skip_s: float
    # Whether the worker sleeps between short polls, once a long poll has come back empty.
    sleeps_when_idle: bool = False

    @classmethod
    def choose(cls, endpoint_urls: Iterable[str], wait_s: int | None) -> "Polling":
        """On AWS a long poll holds a Lambda instance, at four times the cost of short polls.

        A deployment always uses HTTPS. The local server and direct clients hold no instance.
        """
        if wait_s is not None:
            return cls(wait_s, skip_s=wait_s)
        if any(url.lower().startswith("https:") for url in endpoint_urls):
            return cls(wait_s=1, skip_s=1.1, sleeps_when_idle=True)
        return cls(wait_s=2, skip_s=2)


class Poll(NamedTuple, Generic[Q]):
    queue: Q
    wait_s: int
    # How long to skip the queue if the poll comes back empty.
    skip_s: float


@dataclass
class _QueueState:
    weight: float
    # This grows by 1 / weight with each message. The queue with the lowest value goes next.
    virtual_time: float = 0
    # Messages that have been received, and not yet deleted or given back.
    held: int = 0
    # Those of them that are being deleted.
    deleting: int = 0
    # How many messages the last poll brought.
    last_count: int = 0
    # A queue that was empty or unreachable is skipped until this time.
    skip_until_s: float = 0
    skip_fraction: float = 1
    consecutive_failures: int = 0

    def adapt_skip(self, count: int) -> None:
        """Come back sooner to a queue that was empty and then had messages.

        A queue under a rate limit looks empty after every few messages. If it were then skipped
        for the whole time, the worker would get only a small part of its rate.
        """
        if count and not self.last_count:
            self.skip_fraction = max(MIN_SKIP_FRACTION, self.skip_fraction / 2)
        elif not count and self.skip_until_s:
            self.skip_fraction = min(1, self.skip_fraction * 1.25)


class Scheduler(Generic[Q]):
    """Busy queues are served in proportion to their weights, so none starves."""

    def __init__(self, weights: Mapping[Q, float], concurrency: int) -> None:
        if not isinstance(concurrency, int) or concurrency < 1:
            raise InvalidRequest("A worker's concurrency must be a whole number from 1.")
        if not all(0 < weight < math.inf for weight in weights.values()):
            raise InvalidRequest("A queue's weight must be a number above 0.")
        self.queues = sorted(weights, key=lambda queue: -weights[queue])
        self._concurrency = concurrency
        self._states = {queue: _QueueState(weights[queue]) for queue in self.queues}
        self._virtual_time = 0.0
        # True until a message arrives, and again once a long poll has come back empty.
        self._idle = True

    @property
    def held(self) -> int:
        return sum(state.held for state in self._states.values())

    @property
    def capacity(self) -> int:
        """How many more messages could start now.

        A receive may overlap a delete, except on a FIFO queue, where the delete unblocks a group.
        """
        deleting = sum(each.deleting for queue, each in self._states.items() if not queue.is_fifo)
        return self._concurrency - self.held + deleting

    def batch_sizes(self, queue: Q) -> list[int]:
        """How many messages to ask for in each of the receives that a poll makes at once."""
        # A larger FIFO batch could hold several messages of one group, which cannot all start.
        if queue.is_fifo:
            return [1]
        # The number of receives doubles while they come back full, so a quiet queue gets only one.
        wanted = min(2 * (self._states[queue].last_count // MAX_BATCH), MAX_RECEIVES_AT_ONCE)
        full = min(wanted, self.capacity // MAX_BATCH)
        return [MAX_BATCH] * full if full else [min(self.capacity, MAX_BATCH)]

    def next_poll(self, polling: Polling, now_s: float) -> Poll[Q] | None:
        """If there is none, wait for a message to finish, or for `pause_s`."""
        wait_s = 0 if self._idle and polling.sleeps_when_idle else polling.wait_s
        if queue := self.next_ready(now_s):
            # With only one queue, a long poll cannot delay another queue.
            return Poll(queue, wait_s if len(self.queues) == 1 else 0, polling.skip_s)
        if wait_s and (queue := self._next_to_long_poll()):
            # The long poll must end before another queue is due again.
            others = [state for each, state in self._states.items() if each is not queue]
            skip_s = polling.skip_s * min((state.skip_fraction for state in others), default=1)
            if wait_s := min(wait_s, int(skip_s)):
                return Poll(queue, wait_s, polling.skip_s)
        return None

    def pause_s(self, now_s: float) -> float:
        return max(0, min(state.skip_until_s for state in self._states.values()) - now_s)

    def next_ready(self, now_s: float) -> Q | None:
        ready = {queue: each for queue, each in self._states.items() if each.skip_until_s <= now_s}
        for state in ready.values():
            # An empty queue saves up no turns, or it would starve the others once it filled.
            state.virtual_time = max(state.virtual_time, self._virtual_time)
        return min(ready, key=lambda queue: ready[queue].virtual_time, default=None)

    def record_poll(self, poll: Poll[Q], count: int, now_s: float) -> None:
        state = self._states[poll.queue]
        # A worker's only queue needs none of this, as it gets the long polls.
        if len(self.queues) > 1:
            state.adapt_skip(count)
        state.consecutive_failures, state.last_count = 0, count
        if not count:
            state.skip_until_s = now_s + poll.skip_s * state.skip_fraction
            self._idle |= poll.wait_s > 0
            return
        state.virtual_time = self._virtual_time = max(state.virtual_time, self._virtual_time)
        state.virtual_time += count / state.weight
        state.held += count
        state.skip_until_s = 0
        self._idle = False

    def record_failure(self, queue: Q, now_s: float) -> int:
        """Return how many seconds the queue will be skipped for."""
        state = self._states[queue]
        pause_s: int = min(2**state.consecutive_failures, MAX_BACKOFF_S)
        state.consecutive_failures += 1
        state.skip_until_s = now_s + pause_s
        return pause_s

    def record_deleting(self, queue: Q, count: int) -> None:
        self._states[queue].deleting += count

    def record_deleted(self, queue: Q, count: int) -> None:
        self._states[queue].deleting -= count
        self.record_finished(queue, count)

    def record_finished(self, queue: Q, count: int) -> None:
        state = self._states[queue]
        state.held -= count
        # A finished message unblocks its FIFO group, or makes room under a cap on those in flight.
        if not state.consecutive_failures:
            state.skip_until_s = 0

    def make_all_ready(self) -> None:
        for state in self._states.values():
            state.skip_until_s = 0

    def _next_to_long_poll(self) -> Q | None:
        """Choose the queue to long-poll while every queue is being skipped."""
        states = self._states
        chosen = next((queue for queue in states if not states[queue].consecutive_failures), None)
        # A long poll would miss what these messages of another queue unblock as they finish.
        for queue, state in states.items():
            if queue is not chosen and (state.held if queue.is_fifo else state.deleting):
                return None
        return chosen
