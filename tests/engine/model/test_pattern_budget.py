import json

import pytest

from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.model.patterns import Pattern, record_of

MIB = 2**20


def wildcards(count, text="x"):
    return [{"wildcard": f"*{text}{n}*"} for n in range(count)]


def case(rule, body):
    text = body if isinstance(body, str) else json.dumps(body)
    return Pattern.parse(json.dumps({"body": rule})), record_of("the-id", text, {}, {})


COSTLY = {
    "many wildcards on an array": ({"a": wildcards(150)}, {"a": ["y"] * 2_000}),
    "many wildcards on a long text": (wildcards(20), "y" * MIB),
    "long substrings": ({"a": wildcards(3, "a" * 90)}, {"a": ["a" * 29_000] * 10}),
    "many stars": ({"a": [{"wildcard": "*a" * 1_000 + "*b*"}]}, {"a": ["a" * 1_000] * 500}),
    "excluded wildcards": ([{"anything-but": {"wildcard": ["*x*"] * 20}}], "y" * MIB),
    "ignoring case": ([{"prefix": {"equals-ignore-case": "x"}}] * 20, "y" * MIB),
    "addresses": ({"a": [{"cidr": "10.0.0.0/8"}]}, {"a": ["::1"] * 10_000}),
    "branches": ({"a": {"$or": [{"b": [1]}] * 200}}, {"a": [{}] * 1_000}),
    "exponents": ({"a": [1]}, '{"a": [' + "1e999999999999," * 10_000 + "2]}"),
    "decoding": ({"b": [1]}, {"a": [[[[]]]] * 100_000}),
}
AFFORDABLE = {
    "nine wildcards": (wildcards(9), "y" * (MIB - 2) + "x8"),
    "a long substring": (wildcards(1, "x" * 200), "y" * 1_000_000 + "x" * 200 + "0"),
    "an element of an array": ({"a": [0]}, {"a": list(range(30_000))}),
    "a field beside a huge array": ({"b": [1]}, {"a": [7] * 300_000, "b": 1}),
    "a number beside an impossible one": ({"a": [1]}, '{"a": [1, 1e99999999999999999999]}'),
}


@pytest.mark.parametrize("name", COSTLY)
def test_work_past_the_bound_is_refused_and_never_taken_for_a_mismatch(name):
    pattern, record = case(*COSTLY[name])
    with pytest.raises(InvalidParameterValue, match="100,000 steps to test the message the-id"):
        pattern.matches(record)
    assert pattern.may_match(record)


@pytest.mark.parametrize("name", AFFORDABLE)
def test_an_ordinary_filter_works_on_the_largest_messages(name):
    pattern, record = case(*AFFORDABLE[name])
    assert pattern.matches(record)
    assert pattern.matches(record), "Each message has a budget of its own."
    assert not pattern.may_match(record | {"body": "other"})
