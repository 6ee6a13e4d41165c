"""How an exception is written as a failure's text."""

import pickle
from datetime import timedelta

import pytest

import rowq
from rowq.client.error_text import error_text


def raised(error, depth=0):
    """Raise the error under this many different frames, the last of which is `innermost`."""
    names = {"error": error}
    exec("def innermost(): raise error\ncall = innermost", names)
    for level in range(depth):
        exec(f"def frame_{level}(call=call): call()\ncall = frame_{level}", names)
    try:
        names["call"]()
    except BaseException as caught:
        return caught


def caused(error, cause):
    error.__cause__ = cause
    return error


def test_the_type_and_text_come_first_and_the_traceback_after_a_blank_line():
    headline, trace = error_text(raised(KeyError("BR"), 1)).split("\n\n")
    assert headline == "KeyError: 'BR'"
    assert trace.startswith("Traceback (most recent call last):\n")
    assert trace.index("in raised") < trace.index("in frame_0") < trace.index("in innermost")


@pytest.mark.parametrize("depth", [0, 300])
@pytest.mark.parametrize("text", ["short", "x" * 10**6, "😀" * 2_000, "\udcff" * 2_000], ids=len)
@pytest.mark.parametrize("causes", [0, 1, 50])
def test_the_type_the_text_and_the_innermost_frames_survive_a_cut(depth, text, causes):
    cause = None
    for number in range(causes):
        cause = caused(raised(OSError(f"cause {number} {text}"), depth), cause)
    written = error_text(caused(raised(ValueError(text), depth), cause))
    own, *others = written.split("\n\nCaused by ")
    assert len(written.encode()) <= 4096
    assert own.startswith(f"ValueError: {text[:50].encode(errors='backslashreplace').decode()}")
    assert all(each.endswith("in innermost") for each in (own, *others))
    assert len(others) == min(causes, 3)
    if depth:
        assert "in frame_10\n" in own
        assert "in raised" not in own
    if causes:
        assert others[-1].startswith("OSError: cause 0 ")


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def test_an_odd_exception_still_has_a_text():
    assert "Unprintable: <exception str() failed>" in error_text(Unprintable())
    with pytest.raises(SyntaxError) as syntax:
        compile("1 +", "a.py", "exec")
    assert error_text(syntax.value).startswith("SyntaxError: invalid syntax\n\n")
    group = ExceptionGroup("tasks", [KeyError("k")])
    assert error_text(group).endswith("Caused by KeyError: 'k'")
    looped = OSError("a")
    assert error_text(caused(looped, looped)) == "OSError: a"


def test_a_rejection_is_its_reason_and_what_led_to_it():
    assert error_text(raised(rowq.Reject("no such user"))) == "no such user"
    rejection = caused(rowq.Reject("no such user"), KeyError(7))
    assert error_text(rejection) == "no such user\n\nCaused by KeyError: 7"


def test_defer_and_reject_can_cross_processes():
    assert pickle.loads(pickle.dumps(rowq.Defer(timedelta(minutes=1)))).delay_s == 60
    assert pickle.loads(pickle.dumps(rowq.Reject("why"))).reason == "why"


@pytest.mark.parametrize("delay", [-1, 43_201, "soon", None])
def test_a_delay_that_the_service_would_reject_fails_where_it_is_written(delay):
    with pytest.raises(rowq.InvalidRequest):
        rowq.Defer(delay)
