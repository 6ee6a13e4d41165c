"""Sending a file's messages, and tracking the line to resume from after a failure."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, islice
from pathlib import Path

import rowq
from rowq_cli.connection import as_exit, cause_of
from rowq_cli.terminal import Exit, Failure, pluralise, progress
from rowq_cli.transfer import payload_files

Numbered = tuple[int, rowq.Outgoing]

# With --parallel, each thread sends this many messages at a time.
MESSAGES_PER_THREAD = 20


class _SendProgress:
    """Tracks the line up to which every message is known to have been sent."""

    def __init__(self, on_progress: Callable[[int], None]) -> None:
        self.sent = self.next_line = 0
        self._on_progress = on_progress
        self._in_progress: deque[Numbered] = deque()
        self._arrived: set[int] = set()
        self._lock = threading.Lock()

    def track(self, messages: Iterable[Numbered]) -> Iterator[rowq.Outgoing]:
        for numbered in messages:
            self._in_progress.append(numbered)
            yield numbered[1]

    def arrived(self, message: rowq.Outgoing, _: rowq.Sent) -> None:
        with self._lock:
            self._arrived.add(id(message))
            while self._in_progress and id(self._in_progress[0][1]) in self._arrived:
                number, first = self._in_progress.popleft()
                self._arrived.remove(id(first))
                self.sent, self.next_line = self.sent + 1, number + 1
            self._on_progress(self.sent)


def send_all(
    queue: rowq.Queue,
    messages: Iterable[Numbered],
    total: int,
    payloads: Path | None,
    parallel: int,
) -> int:
    def stopped(why: object) -> str:
        resume = f" To go on, repeat the command with --from-line {tracker.next_line}."
        advice = resume if tracker.sent else ""
        return f"{why} Sent the first {tracker.sent:,} of {pluralise(total)}.{advice}"

    with progress("Sending", total) as on_progress:
        tracker = _SendProgress(on_progress)
        send = partial(_send_in_order, queue, payloads, tracker.arrived)
        try:
            if parallel == 1:
                send(tracker.track(messages))
            else:
                _send_in_parallel(send, tracker.track(messages), parallel, by_group=queue.is_fifo)
        except rowq.RowqError as error:
            raise as_exit(error, stopped(cause_of(error))) from None
        except KeyboardInterrupt:
            raise Failure(stopped("Interrupted."), Exit.INTERRUPTED) from None
    return tracker.sent


def _send_in_parallel(
    send: Callable[[Iterable[rowq.Outgoing]], None],
    messages: Iterator[rowq.Outgoing],
    parallel: int,
    *,
    by_group: bool,
) -> None:
    """Send one chunk at a time. Within a chunk, one thread sends all of a group's messages."""
    with ThreadPoolExecutor(parallel) as threads:
        while chunk := list(islice(messages, parallel * MESSAGES_PER_THREAD)):
            by_thread: dict[int, list[rowq.Outgoing]] = defaultdict(list)
            for place, message in enumerate(chunk):
                thread = (
                    hash(message.group_id) % parallel if by_group else place // MESSAGES_PER_THREAD
                )
                by_thread[thread].append(message)
            list(threads.map(send, by_thread.values()))


def _send_in_order(
    queue: rowq.Queue,
    payloads: Path | None,
    on_sent: Callable[[rowq.Outgoing, rowq.Sent], None],
    messages: Iterable[rowq.Outgoing],
) -> None:
    for path, run in groupby(
        messages, lambda each: payload_files.path_of(str(each.body), payloads)
    ):
        if path is None:
            queue.send_many(run, on_sent=on_sent)
            continue
        for message in run:
            sent = queue.send_payload(
                path,
                attributes=message.attributes,
                delay=message.delay,
                group_id=message.group_id,
                deduplication_id=message.deduplication_id,
            )
            on_sent(message, sent)
