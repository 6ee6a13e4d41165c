"""Stops cleanly on SIGTERM or SIGINT."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_NUMBERS = (signal.SIGTERM, signal.SIGINT)

# Several async workers can share the main thread, and they can end in any order.
_stops: list[Callable[[], object]] = []
_replaced_handlers: dict[int, Any] = {}


@contextmanager
def on_signal(stop: Callable[[], object]) -> Iterator[None]:
    """The first signal calls `stop`. A second ends the process at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _stops.append(stop)
    if len(_stops) == 1:
        _replaced_handlers.update({number: signal.signal(number, stop_all) for number in _NUMBERS})
    try:
        yield
    finally:
        _stops.remove(stop)
        if not _stops:
            for number, handler in _replaced_handlers.items():
                signal.signal(number, handler)


def stop_all(*_: object) -> None:
    for number in _NUMBERS:
        signal.signal(number, signal.SIG_DFL)
    for stop in _stops:
        stop()
