"""Where filter policies differ from the other uses of the pattern language."""

import json

import pytest

from rowq.engine import Attribute, Pattern
from rowq.engine.model.filter_policies import FilterInput, FilterPolicy, FilterScope
from rowq.engine.model.pattern_budget import Budget


def matches(policy, scope, body="x", **attributes):
    message = FilterInput(body, {name: Attribute(*each) for name, each in attributes.items()})
    return FilterPolicy.parse(json.dumps(policy), scope).matches(message, Budget(""))


@pytest.mark.parametrize(
    ("rule", "attribute", "expected"),
    [
        ([1], ("Number", "1.0"), True),
        ([1], ("String", "1"), False),
        (["1"], ("Number", "1"), False),
        ([{"numeric": [">", 0, "<=", 150]}], ("Number.java.lang.Long", "1.5e2"), True),
        (["b"], ("String.Array", '["a", "b"]'), True),
        ([True, None], ("String.Array", "[1, null]"), True),
        (["b"], ("String", '["b"]'), False),
        ([{"anything-but": ["a"]}], ("String.Array", '["a", "b"]'), True),
        ([{"exists": True}], ("Binary", b"x"), False),
        ([{"exists": False}], ("Binary", b"x"), True),
        ([{"wildcard": "*.png"}], ("String", "a.png"), True),
    ],
)
def test_an_attribute_is_matched_by_its_type(rule, attribute, expected):
    assert matches({"a": rule}, FilterScope.ATTRIBUTES, a=attribute) == expected


def test_no_policy_matches_a_message_without_attributes():
    assert not matches({"a": [{"exists": False}]}, FilterScope.ATTRIBUTES)


@pytest.mark.parametrize(
    ("policy", "body", "expected"),
    [
        ({"a": {"b": [1]}}, '{"a": [{"b": 2}, {"b": 1}]}', True),
        ({"a.b": [1]}, '{"a": {"b": 1}}', True),
        ({"a.b": [1]}, '{"a.b": 1}', True),
        ({"a.b": [{"exists": False}]}, '{"a": {"b": 1}}', False),
        ({"body": [1]}, '{"body": 1}', True),
        ({"$or": [{"a": [1]}, {"b": [1]}]}, '{"b": 1}', True),
        ({"a": [{"exists": False}]}, "not JSON", False),
        ({"a": [1]}, '[{"a": 1}]', False),
    ],
)
def test_a_body_is_matched_only_if_it_is_an_object(policy, body, expected):
    assert matches(policy, FilterScope.BODY, body) == expected


def test_in_the_other_filters_a_dot_is_still_a_part_of_the_name():
    assert not Pattern.parse('{"body": {"a.b": [1]}}').matches({"body": '{"a": {"b": 1}}'})


@pytest.mark.parametrize(
    "choice",
    [
        1,
        2,
        0,
        "1",
        "x",
        "y",
        True,
        False,
        None,
        {"exists": True},
        {"exists": False},
        {"prefix": "x"},
        {"prefix": "y"},
        {"numeric": [">", 1]},
        {"anything-but": 1},
    ],
)
@pytest.mark.parametrize("array", [[1.0], [True, "x"], [None, 2, "1"], [{"b": 1}, [1]], [False]])
def test_a_long_array_matches_as_a_short_one_does(choice, array):
    short, long = (json.dumps({"a": array * times}) for times in (1, 20))
    policy = {"a": [choice]}
    assert matches(policy, FilterScope.BODY, long) == matches(policy, FilterScope.BODY, short)
