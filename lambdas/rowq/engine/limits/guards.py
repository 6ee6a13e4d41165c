"""The conditions of the limits' writes. Each docstring says what would go wrong without it."""

from rowq.store import Absent, AllOf, AtLeast, AtMost, Condition, Equals, Item

# Attributes of the token bucket that these conditions share with the code that writes it.
FULL_AT = "f"
INTERVAL = "i"
WRITER = "w"


def bucket_has_tokens(now_us: int, latest_us: int, interval_us: int) -> Condition:
    """Receivers that read the bucket at the same time would all take the same tokens.

    After a refund or a change of the limit, a take could also be charged to time that has passed.
    """
    is_refilling = AllOf([AtLeast(FULL_AT, now_us), Equals(INTERVAL, interval_us)])
    return AllOf([AtMost(FULL_AT, latest_us), is_refilling])


def bucket_is_full(now_us: int) -> Condition:
    """A receiver that found the bucket full would undo what others have taken since."""
    return AtMost(FULL_AT, now_us)


def bucket_is_unchanged(item: Item) -> Condition:
    """A write that was computed from the bucket would undo what others have taken since."""
    return Equals(WRITER, item[WRITER]) if item else Absent(WRITER)


def permit_is_unchanged(item: Item, holder: str, stamp: str) -> Condition:
    """Two receivers would take one permit, or one would take a permit that was just extended."""
    if holder not in item:
        return Absent(holder)
    return AllOf([Equals(holder, item[holder]), Equals(stamp, item[stamp])])


def permit_is_held(holder: str, value: int) -> Condition:
    """A late or repeated delete would free the permit of its next holder."""
    return Equals(holder, value)
