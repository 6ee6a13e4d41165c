"""Which of a worker's queues to ask next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from rowq.client.errors import InvalidRequest
from rowq.client.queue import Queue


@dataclass(eq=False)
class Source:
    queue: Queue
    weight: float
    # Grows by 1 / weight with each message taken. The source that is furthest behind goes next.
    progress: float = 0
    running: int = 0
    # Having been found empty or out of reach, it is passed over until then.
    rests_until_s: float = 0
    failures_in_a_row: int = 0


class Rota:
    """Busy queues are served in proportion to their weights, so none starves."""

    def __init__(self, weights: Mapping[Queue, float]) -> None:
        if not weights or not all(isinstance(queue, Queue) for queue in weights):
            raise InvalidRequest("A worker needs at least one queue, as client.queue(name) gives.")
        if not all(0 < weight < math.inf for weight in weights.values()):
            raise InvalidRequest("A queue's weight must be a number above 0.")
        heaviest_first = sorted(weights.items(), key=lambda pair: -pair[1])
        self.sources = [Source(queue, weight) for queue, weight in heaviest_first]
        self._progress = 0.0

    @property
    def running(self) -> int:
        return sum(source.running for source in self.sources)

    def next_awake(self, now_s: float) -> Source | None:
        awake = [source for source in self.sources if source.rests_until_s <= now_s]
        for source in awake:
            # Time spent empty earns no credit, or a queue that filled up would shut out the rest.
            source.progress = max(source.progress, self._progress)
        return min(awake, key=lambda source: source.progress, default=None)

    def to_wait_on(self) -> Source | None:
        """With every queue resting, the one to long-poll."""
        chosen = next((each for each in self.sources if not each.failures_in_a_row), None)
        # The end of a FIFO message frees the next of its group, which a poll elsewhere would miss.
        others = (each for each in self.sources if each is not chosen)
        return None if any(each.running and each.queue.is_fifo for each in others) else chosen

    def took(self, source: Source, count: int) -> None:
        source.progress = self._progress = max(source.progress, self._progress)
        source.progress += count / source.weight
        source.running += count
        source.rests_until_s = 0

    def finished(self, source: Source) -> None:
        source.running -= 1
        if source.queue.is_fifo and not source.failures_in_a_row:
            source.rests_until_s = 0

    def wake_all(self) -> None:
        for source in self.sources:
            source.rests_until_s = 0
