"""Writes an exception as the text of a failure, within the size that the service keeps.

The first paragraph is the type and the text, from which the service derives the failure's cause.
The traceback follows, and then the exceptions that led to this one.
"""

import traceback
from collections.abc import Iterator
from itertools import dropwhile

from rowq.client.outcomes import Reject
from rowq.engine import MAX_ERROR_BYTES

MAX_FRAME_BYTES = 400
MAX_CAUSES = 3
# With every cause at this size, the exception itself still gets about half of the room.
MAX_CAUSE_BYTES = 700

_TRACEBACK = "Traceback (most recent call last):"
_CUT = "..."
_OWN_PACKAGES = {"rowq", "rowq_cli", "rowq_pytest"}


def drop_own_frames(error: BaseException) -> None:
    """Make the traceback start in the user's handler, and not in the code that called it."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_PACKAGES:
        entry = entry.tb_next
    error.__traceback__ = entry


def error_text(error: BaseException | str) -> str:
    if not isinstance(error, BaseException):
        return _cut(str(error), MAX_ERROR_BYTES)
    chain = list(_causes(error))
    # The last of a long chain is kept, because it is where the trouble began.
    kept = chain[: MAX_CAUSES - 1] + chain[MAX_CAUSES - 1 :][-1:]
    causes = "".join(_described(each, MAX_CAUSE_BYTES, "\n\nCaused by ") for each in kept)
    room = MAX_ERROR_BYTES - len(causes.encode())
    own = _cut(error.reason, room) if isinstance(error, Reject) else _described(error, room)
    return own + causes


def _causes(error: BaseException) -> Iterator[BaseException]:
    # A chain of causes can be a loop.
    seen = {id(error)}
    cause: BaseException | None
    while True:
        if isinstance(error, BaseExceptionGroup):
            cause = error.exceptions[0]
        else:
            cause = error.__cause__ if error.__suppress_context__ else error.__context__
        if cause is None or id(cause) in seen:
            return
        seen.add(id(cause))
        yield (error := cause)


def _described(error: BaseException, max_bytes: int, label: str = "") -> str:
    """The text gets what the frames leave, but at least half. Outer frames are dropped first."""
    # A SyntaxError starts with indented lines that quote the code.
    lines = dropwhile(lambda line: line.startswith(" "), traceback.format_exception_only(error))
    headline = label + "".join(lines).rstrip()
    frames = [
        _cut(each.rstrip(), MAX_FRAME_BYTES) for each in traceback.format_tb(error.__traceback__)
    ]
    if not frames:
        return _cut(headline, max_bytes)
    heading = f"\n\n{_TRACEBACK}"
    frames_bytes = len("\n".join([heading, *frames]).encode())
    headline = _cut(headline, max(max_bytes // 2, max_bytes - frames_bytes))
    return headline + _innermost(heading, frames, max_bytes - len(headline.encode()))


def _innermost(heading: str, frames: list[str], max_bytes: int) -> str:
    if len((whole := "\n".join([heading, *frames])).encode()) <= max_bytes:
        return whole
    heading += f"\n  {_CUT}"
    room = max_bytes - len(heading.encode())
    kept = _cut("\n" + frames.pop(), room)
    while frames and len((longer := f"\n{frames.pop()}{kept}").encode()) <= room:
        kept = longer
    return heading + kept


def _cut(text: str, max_bytes: int) -> str:
    # A lone surrogate, as in an undecodable file name, cannot be sent as it is.
    data = text[: max_bytes + 1].encode(errors="backslashreplace")
    if len(data) <= max_bytes:
        return data.decode()
    return data[: max_bytes - len(_CUT)].decode(errors="ignore") + _CUT
