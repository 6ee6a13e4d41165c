import fnmatch
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rowq.engine import Attribute
from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.model.patterns import MAX_PATTERN_DEPTH, Pattern, record_of

ABSENT = ...
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def matches(rule, body):
    text = body if isinstance(body, str) else json.dumps(body)
    return Pattern.parse(json.dumps({"body": rule})).matches(record_of("id", text, {}, {}))


@pytest.mark.parametrize(
    ("choice", "accepted", "rejected"),
    [
        ("a", ["a", ["b", ["a"]]], ["A", "ab", {"x": "a"}, [], ABSENT]),
        ("", [""], [None, ABSENT]),
        (None, [None], ["null", "", 0, False, ABSENT]),
        (1, [1, 1.0], ["1", True]),
        (True, [True], [1, "true"]),
        (2**53 + 1, [2**53 + 1], [2**53]),
        ({"prefix": "1a"}, ["1a", "1ab"], ["1A", "b1a", 1]),
        ({"suffix": ".png"}, ["a.png"], ["a.PNG", "a.png.gz"]),
        ({"prefix": {"equals-ignore-case": "aB"}}, ["Abc"], ["cab", 1]),
        ({"suffix": {"equals-ignore-case": "aB"}}, ["cAb"], ["abc"]),
        ({"equals-ignore-case": "Éa"}, ["éA"], ["éab", None]),
        ({"anything-but": "a"}, ["b", 1, None, ["a", "b"]], ["a", ["a"], {"x": 1}, ABSENT]),
        ({"anything-but": [1, 2]}, [3, "1"], [1, 2.0]),
        ({"anything-but": {"prefix": ["a", "b"]}}, ["ca"], ["ac", "bc"]),
        ({"anything-but": {"wildcard": "*/lib/*"}}, ["/bin/a"], ["/usr/lib/a"]),
        ({"numeric": [">", 0, "<=", 5]}, [0.1, 5], [0, 5.01, "3", True]),
        ({"numeric": ["=", 3.018e2]}, [301.8], [301]),
        ({"exists": True}, [None, "", [0]], [{"x": 1}, [], ABSENT]),
        ({"exists": False}, [{"x": 1}, [], ABSENT], [None, 0]),
        ({"wildcard": "a*a"}, ["aa", "a\nba"], ["a", "aab"]),
        ({"wildcard": "\\**\\\\"}, ["*a\\"], ["a\\", "*a"]),
        ({"cidr": "10.0.0.0/24"}, ["10.0.0.255"], ["10.0.1.0", "::1", "x", 167772161]),
        ({"cidr": "2001:db8::/32"}, ["2001:db8::1"], ["10.0.0.1"]),
    ],
    ids=str,
)
def test_each_operator(choice, accepted, rejected):
    def passes(value):
        return matches({"f": [choice]}, {} if value is ABSENT else {"f": value})

    assert list(filter(passes, accepted + rejected)) == accepted


def test_fields_must_all_match_in_one_element_of_an_array():
    rule = {"items": {"sku": ["a"], "count": [2]}}
    assert matches(rule, {"items": [{"sku": "b"}, {"sku": "a", "count": 2}]})
    assert not matches(rule, {"items": [{"sku": "a", "count": 1}, {"sku": "b", "count": 2}]})


def test_a_field_of_a_missing_object_does_not_exist():
    assert matches({"a": {"b": [{"exists": False}]}}, {"a": 1})


@pytest.mark.parametrize("text", ["plain", "{broken", "42", '{"a": NaN}', "[" * 100_000], ids=len)
def test_a_rule_for_json_never_matches_text_nor_the_reverse(text):
    assert matches([{"prefix": text[:2]}], text)
    assert not matches({"a": [{"exists": False}]}, text)
    assert not matches([{"prefix": "{"}, {"exists": False}], "{}")


def test_a_pattern_reads_the_members_of_a_lambda_record():
    attributes = {"kind": Attribute("String", "mail"), "raw": Attribute("Binary", b"\xff")}
    record = record_of("id", "text", attributes, {"ApproximateReceiveCount": "3"})
    pattern = {
        "messageId": ["id"],
        "attributes": {"ApproximateReceiveCount": ["3"]},
        "messageAttributes": {
            "kind": {"stringValue": ["mail"], "dataType": ["String"]},
            "raw": {"binaryValue": ["/w=="]},
        },
        "$or": [{"body": {"a": [1]}}, {"body": ["text"]}],
    }
    assert Pattern.parse(json.dumps(pattern)).matches(record)
    assert not Pattern.parse(json.dumps(pattern)).matches(record | {"messageId": "other"})


def test_a_wildcard_does_not_backtrack():
    assert not matches([{"wildcard": "*a" * 1000 + "*b*"}], "a" * 1_000_000)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "cannot be read as JSON"),
        ("[" * 4000, "cannot be read as JSON"),
        ('{"body": [1e9999999999999999999]}', "cannot be read as JSON"),
        (" " * 4097, "at most 4096 characters"),
        ('{"body":' * (MAX_PATTERN_DEPTH + 1) + "[1]" + "}" * (MAX_PATTERN_DEPTH + 1), "16 deep"),
        ("{}", "at least one field"),
        ('{"status": ["paid"]}', "at status: .* its own fields go under body"),
        ('{"$or": [{"a": [1]}, {"b": [1]}]}', "go under body"),
        ('{"body": {"a": "paid"}}', r"at body\.a: a field takes"),
        ('{"body": []}', "a field takes"),
        ('{"body": [[1]]}', "cannot hold a list"),
        ('{"body": {"$or": [{"a": [1]}]}}', "at least two"),
        ('{"body": [{"regex": "a"}]}', "regex is not an operator"),
        ('{"body": [{"prefix": "a", "suffix": "b"}]}', "exactly one operator"),
        ('{"body": [{"prefix": 1}]}', "prefix takes a string"),
        ('{"body": [{"exists": "true"}]}', "true or false"),
        ('{"body": [{"numeric": [">", "1"]}]}', "numeric takes"),
        ('{"body": [{"numeric": [">", 5, "<", 1]}]}', "rising range"),
        ('{"body": [{"anything-but": []}]}', "empty list"),
        ('{"body": [{"anything-but": [{"prefix": "a"}]}]}', "anything-but takes"),
        ('{"body": [{"wildcard": "a**"}]}', "in a row"),
        ('{"body": [{"wildcard": "\\\\a"}]}', "backslash"),
        ('{"body": [{"cidr": "10.0.0/8"}]}', "block of addresses"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_pattern_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidParameterValue, match=cause):
        Pattern.parse(text)


def trees(leaves, names):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=2),
        max_leaves=8,
    )


scalars = st.sampled_from([None, True, False, 0, 1, 2.5, "", "a", "1", ">", "*", "\\"])
names = st.sampled_from("ab")
documents = st.dictionaries(names, trees(scalars, names))
operators = st.sampled_from(
    ["a", "$or", "prefix", "anything-but", "numeric", "exists", "wildcard", "equals-ignore-case"]
)
rules = st.recursive(
    st.dictionaries(names, st.lists(scalars, min_size=1, max_size=6), min_size=1),
    lambda inner: st.dictionaries(names, inner, min_size=1),
    max_leaves=2,
)


@seeded
@given(operators, trees(scalars, operators), documents)
def test_any_pattern_is_refused_or_gives_an_answer(operator, operand, document):
    for rule in (operand, {"a": [{operator: operand}]}):
        with suppress(InvalidParameterValue):
            assert matches(rule, document) in (True, False)


@seeded
@given(rules, rules, documents)
def test_or_is_either_branch(first, second, document):
    expected = matches(first, document) or matches(second, document)
    assert matches({"$or": [first, second]}, document) == expected


@seeded
@given(st.lists(scalars, min_size=1), scalars)
def test_anything_but_is_the_opposite_for_a_value_that_is_there(choices, value):
    assert matches({"a": [{"anything-but": choices}]}, {"a": value}) != matches(
        {"a": choices}, {"a": value}
    )


@settings(seeded, max_examples=300)
@given(st.text("ab*", max_size=6).filter(lambda text: "**" not in text), st.text("ab", max_size=6))
def test_a_wildcard_agrees_with_the_shells(wildcard, text):
    assert matches([{"wildcard": wildcard}], text) == fnmatch.fnmatchcase(text, wildcard)
