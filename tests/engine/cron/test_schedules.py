from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rowq.engine import InvalidParameterValue
from rowq.engine.cron.schedule import parse_schedule

NEW_YORK = "America/New_York"


def ms(text):
    return int(datetime.fromisoformat(text).timestamp()) * 1000


@pytest.mark.parametrize(
    ("expression", "zone", "start", "expected"),
    [
        ("every 1h30m", "UTC", "2027-01-01T00:00Z", ["2027-01-01T01:30Z", "2027-01-01T03:00Z"]),
        ("Every 2 minutes", "UTC", "2027-01-01T00:01Z", ["2027-01-01T00:02Z"]),
        ("@daily", "Asia/Kolkata", "2027-01-01T00:00Z", ["2027-01-01T18:30Z"]),
        ("0 0 29 2 *", "UTC", "2027-01-01T00:00Z", ["2028-02-29T00:00Z", "2032-02-29T00:00Z"]),
        ("@annually", "UTC", "2027-01-01T00:00Z", ["2028-01-01T00:00Z"]),
        ("0\xa09 * * *", "UTC", "2027-01-01T00:00Z", ["2027-01-01T09:00Z"]),
        ("*/60 */24 * * *", "UTC", "2027-01-01T00:00Z", ["2027-01-02T00:00Z"]),
        ("0 0 * * SAT-SUN", "UTC", "2027-01-02T00:00Z", ["2027-01-03T00:00Z", "2027-01-09T00:00Z"]),
        ("0 0 * * SUN-SUN", "UTC", "2027-01-03T00:00Z", ["2027-01-10T00:00Z"]),
        # In spring, a time that does not exist fires when the clocks have changed.
        ("30 2 * * *", NEW_YORK, "2027-03-14T00:00Z", ["2027-03-14T07:00Z", "2027-03-15T06:30Z"]),
        # In autumn, a time that repeats fires once, even when asked during its second pass.
        ("30 1 * * *", NEW_YORK, "2027-11-07T00:00Z", ["2027-11-07T05:30Z", "2027-11-08T06:30Z"]),
        ("30 1 * * *", NEW_YORK, "2027-11-07T06:10Z", ["2027-11-08T06:30Z"]),
        ("30 * * * *", NEW_YORK, "2027-11-07T05:00Z", ["2027-11-07T05:30Z", "2027-11-07T06:30Z"]),
        # These clocks change by half an hour, and those at a quarter to the hour.
        ("*/30 0 * * *", "Australia/Lord_Howe", "2027-10-03T01:00+10:30", ["2027-10-04T00:00+11"]),
        ("0 */2 * * *", "Australia/Lord_Howe", "2027-04-04T00:06+11", ["2027-04-04T02:00+10:30"]),
        ("0 */2 * * *", "Pacific/Chatham", "2027-09-26T03:50+13:45", ["2027-09-26T04:00+13:45"]),
        ("*/20 2 * * *", NEW_YORK, "2027-03-14T00:00Z", ["2027-03-15T06:00Z"]),
    ],
)
def test_occurrences(expression, zone, start, expected):
    schedule, time_ms = parse_schedule(expression, zone), ms(start)
    for each in expected:
        time_ms = schedule.after(time_ms)
        assert time_ms == ms(each)


@pytest.mark.parametrize(
    ("expression", "zone", "cause"),
    [
        ("0 0 30 2 *", "UTC", "can never fire"),
        ("0 0 */20 * 1#2", "UTC", "can never fire"),
        ("0 12 * * ? *", "UTC", "EventBridge's six-field form"),
        ("cron(0 12 * * ? *)", "UTC", "EventBridge's six-field form"),
        ("rate(5 minutes)", "UTC", "every 5m"),
        ("61 * * * *", "UTC", "Bad minute"),
        ("* * * 13 *", "UTC", "Bad month"),
        ("*/90 * * * *", "UTC", "every 90m"),
        ("0 0,1-23/36 * * *", "UTC", "24 values"),
        ("@daily", "CEST", "such as Europe/Berlin"),
        ("", "UTC", "five fields"),
        ("every 0s", "UTC", "from 1 second"),
        ("every 10ms", "UTC", "written like"),
        ("every 1d", NEW_YORK, "takes no TimeZone"),
        ("* * * * *", "Europe/Berln", "such as Europe/Berlin"),
        ("* * * * *", "../zones", "IANA time zone"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(expression, zone, cause):
    with pytest.raises(InvalidParameterValue, match=cause):
        parse_schedule(expression, zone)


_TERM = st.sampled_from(["*", "0", "1", "2", "7", "29", "31", "59", "L", "LW", "5L", "MON", "FEB"])
_FIELD = st.one_of(
    st.sampled_from(["*", "*", "1", "2", "3", "*/2", "1-5"]),
    st.tuples(_TERM, st.sampled_from(",-/#"), _TERM).map("".join),
)
_EXPRESSIONS = st.one_of(
    st.lists(_FIELD, min_size=5, max_size=5).map(" ".join),
    st.text("0123456789*/,-#LW ?", max_size=30),
    st.text("0123456789dhms .", max_size=12).map("every ".__add__),
    st.text(max_size=20),
)


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(
    _EXPRESSIONS,
    st.sampled_from(["UTC", NEW_YORK, "Australia/Lord_Howe", "America/Havana"]),
    st.sampled_from([ms("2027-03-14T00:00Z"), ms("2027-11-07T00:00Z")]),
    st.integers(0, 86_400_000),
)
def test_any_text_is_refused_or_gives_rising_whole_seconds(expression, zone, day_ms, offset_ms):
    try:
        schedule = parse_schedule(expression, zone)
    except InvalidParameterValue:
        return
    times_ms = [day_ms + offset_ms]
    for _ in range(4):
        times_ms.append(schedule.after(times_ms[-1]))
        assert times_ms[-1] > times_ms[-2]
        assert times_ms[-1] % 1000 == 0
    assert schedule.latest(times_ms[1], times_ms[4] - 1) == times_ms[3]
