"""Chooses which of a worker's queues to receive from next, by weighted fair queuing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from rowq.client.client_and_queue import Queue
from rowq.client.errors import InvalidRequest


@dataclass(eq=False)
class QueueState:
    queue: Queue
    weight: float
    # This grows by 1 / weight with each message. The queue with the lowest value goes next.
    virtual_time: float = 0
    running: int = 0
    # A queue that was empty or unreachable is skipped until this time.
    skip_until_s: float = 0
    consecutive_failures: int = 0


class Scheduler:
    """Busy queues are served in proportion to their weights, so none starves."""

    def __init__(self, weights: Mapping[Queue, float]) -> None:
        if not weights or not all(isinstance(queue, Queue) for queue in weights):
            raise InvalidRequest("A worker needs at least one queue, as client.queue(name) gives.")
        if not all(0 < weight < math.inf for weight in weights.values()):
            raise InvalidRequest("A queue's weight must be a number above 0.")
        heaviest_first = sorted(weights.items(), key=lambda pair: -pair[1])
        self.queues = [QueueState(queue, weight) for queue, weight in heaviest_first]
        self._virtual_time = 0.0

    @property
    def running(self) -> int:
        return sum(state.running for state in self.queues)

    def next_ready(self, now_s: float) -> QueueState | None:
        ready = [state for state in self.queues if state.skip_until_s <= now_s]
        for state in ready:
            # An empty queue saves up no turns, or it would starve the others once it filled.
            state.virtual_time = max(state.virtual_time, self._virtual_time)
        return min(ready, key=lambda state: state.virtual_time, default=None)

    def next_to_long_poll(self) -> QueueState | None:
        """Choose the queue to long-poll while every queue is being skipped."""
        chosen = next((each for each in self.queues if not each.consecutive_failures), None)
        # Finishing a FIFO message unblocks its group, which a long poll on another queue would
        # miss.
        others = (each for each in self.queues if each is not chosen)
        return None if any(each.running and each.queue.is_fifo for each in others) else chosen

    def record_received(self, state: QueueState, count: int) -> None:
        state.virtual_time = self._virtual_time = max(state.virtual_time, self._virtual_time)
        state.virtual_time += count / state.weight
        state.running += count
        state.skip_until_s = 0

    def record_finished(self, state: QueueState) -> None:
        state.running -= 1
        if state.queue.is_fifo and not state.consecutive_failures:
            state.skip_until_s = 0

    def make_all_ready(self) -> None:
        for state in self.queues:
            state.skip_until_s = 0
