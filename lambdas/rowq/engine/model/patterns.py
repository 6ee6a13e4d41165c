"""The one filter language: AWS's event patterns, as Lambda applies them to SQS messages.

A pattern is compiled to nested test functions. Each test reads each value of a record at most once,
and charges its work to the record's budget.
"""

import functools
import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NoReturn

from rowq.engine.model.messages import Attribute
from rowq.engine.model.pattern_budget import CHARACTERS_PER_STEP, Budget, Cost, FilterTooCostly
from rowq.engine.model.pattern_operators import any_of, comparison, cost_of, one_of, reject
from rowq.engine.model.pattern_search import SEARCH, search_test

MAX_PATTERN_CHARACTERS = 4096
MAX_PATTERN_DEPTH = 16

_MEMBERS = ("body", "messageId", "attributes", "messageAttributes")
# These read the message's last failure.
_FAILURE_MEMBERS = ("error", "cause", SEARCH)
# The steps that it takes to look up one field of one object.
_FIELD_STEPS = 4
_CONTAINERS_PER_STEP = 2
_EXPONENT_STEPS = 15
_LONG_ARRAY = 16

Test = Callable[[Any, Budget], bool]
# Returns the values that a name has in an object.
Lookup = Callable[[Mapping[str, Any], str, Budget], list[Any]]


@dataclass(frozen=True, slots=True)
class Pattern:
    text: str
    _test: Test = field(repr=False, compare=False)
    names_failures: bool = False

    @classmethod
    def parse(cls, text: str, *, of_stored: bool = False) -> "Pattern":
        """Only a pattern of stored messages can name a failure, because a delivery carries none."""
        tree = decode_pattern(text, MAX_PATTERN_CHARACTERS)
        test, members = _fields(tree, "", 1, _values), _top_members(tree)
        known = _MEMBERS + _FAILURE_MEMBERS * of_stored
        for name in members:
            if name not in known:
                reject(name, f"a message has only {', '.join(known)}; its own fields go under body")
        return cls(text, test, any(name in _FAILURE_MEMBERS for name in members))

    def matches(self, record: Mapping[str, Any]) -> bool:
        """`record` has the form of one record of Lambda's SQS event: see `record_of`.

        Raises `FilterTooCostly` if the answer takes more than the budget.
        """
        budget = Budget(record.get("messageId", ""))
        return self._test(_Record(record, budget), budget)

    def may_match(self, record: Mapping[str, Any]) -> bool:
        """Like `matches`, but True if the budget runs out, so no message is wrongly dropped."""
        try:
            return self.matches(record)
        except FilterTooCostly:
            return True


def record_of(
    message_id: str,
    body: str,
    attributes: Mapping[str, Attribute],
    system_attributes: Mapping[str, str],
) -> dict[str, Any]:
    """The members of a record of Lambda's SQS event that a pattern can name."""
    return {
        "messageId": message_id,
        "body": body,
        "attributes": dict(system_attributes),
        "messageAttributes": {name: _in_event(each) for name, each in attributes.items()},
    }


def _in_event(attribute: Attribute) -> dict[str, Any]:
    data_type, value = attribute
    held = (
        {"stringValue": value}
        if isinstance(value, str)
        else {"binaryValue": b64encode(value).decode()}
    )
    return {**held, "stringListValues": [], "binaryListValues": [], "dataType": data_type}


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


# Decimals, because floats would confuse long ids that differ in their last digits.
_decode = json.JSONDecoder(
    parse_int=Decimal, parse_float=Decimal, parse_constant=_no_constant
).decode
# Converting all of a body's numbers to Decimals could exceed the budget. They are kept as bytes,
# which JSON decoding never produces otherwise, and converted only when a test reads them.
_decode_body = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=_no_constant
).decode
_NOT_JSON = (ValueError, ArithmeticError, RecursionError)


def decode_pattern(text: str, max_characters: int) -> Any:
    if len(text) > max_characters:
        reject("", f"it must be at most {max_characters} characters long")
    try:
        return _decode(text)
    except _NOT_JSON as error:
        reject("", f"it cannot be read as JSON ({error})")


def decode_values(text: str) -> Any:
    """Decode JSON into the form that a pattern tests. Other text is returned as it is."""
    try:
        return _decode_body(text)
    except _NOT_JSON:
        return text


def compile_policy(tree: Any, name: str) -> Test:
    """Compile a pattern of any JSON object, as SNS reads it. Errors call the pattern `name`."""
    return _fields(tree, name, 1, _values_by_path)


class _Record(dict[str, Any]):
    """A record whose body is decoded once, and only if the pattern asks for it."""

    def __init__(self, record: Mapping[str, Any], budget: Budget) -> None:
        super().__init__(record)
        self._budget = budget
        self.text = self.pop("body", "")

    def __missing__(self, name: str) -> Any:
        if name != "body":
            raise KeyError(name)
        self[name] = self._decoded()
        return self[name]

    def _decoded(self) -> Any:
        if not self.text.lstrip().startswith(("{", "[")):
            return self.text
        # Arrays and objects are what makes decoding slow, as the garbage collector follows them.
        self._budget.spend((self.text.count("[") + self.text.count("{")) // _CONTAINERS_PER_STEP)
        return decode_values(self.text)


def _top_members(tree: dict[str, Any]) -> list[str]:
    in_branches = [name for branch in tree.get("$or", ()) for name in _top_members(branch)]
    return [name for name in tree if name != "$or"] + in_branches


def _fields(tree: Any, path: str, depth: int, lookup: Lookup) -> Test:
    """Compile a pattern's object to a test of one JSON object."""
    if not isinstance(tree, dict) or not tree:
        reject(path, "it must be an object with at least one field")
    if depth > MAX_PATTERN_DEPTH:
        reject(path, f"objects may be nested at most {MAX_PATTERN_DEPTH} deep")
    tests = [
        _any_branch(rule, path, depth, lookup)
        if name == "$or"
        else _field(name, rule, path, depth, lookup)
        for name, rule in tree.items()
    ]
    return lambda container, budget: all(test(container, budget) for test in tests)


def _any_branch(branches: Any, path: str, depth: int, lookup: Lookup) -> Test:
    if not isinstance(branches, list) or len(branches) < 2:
        reject(path, "$or takes a list of at least two objects")
    tests = [_fields(branch, path, depth + 1, lookup) for branch in branches]
    return lambda container, budget: any(test(container, budget) for test in tests)


def _field(name: str, rule: Any, parent: str, depth: int, lookup: Lookup) -> Test:
    path = f"{parent}.{name}" if parent else name
    if not parent and name == SEARCH:
        return search_test(rule)
    test = (
        _nested(rule, path, depth, lookup) if isinstance(rule, dict) else _alternatives(rule, path)
    )
    if not parent and name == "body":
        # A rule for text never matches a JSON body, and a rule for JSON never matches a text body.
        for_text = not isinstance(rule, dict)
        return lambda record, budget: (
            isinstance(record["body"], str) == for_text
            and test(_values(record, "body", budget), budget)
        )
    return lambda container, budget: test(lookup(container, name, budget), budget)


def _nested(rule: dict[str, Any], path: str, depth: int, lookup: Lookup) -> Test:
    """Compile a nested pattern. If none of the values is an object, its fields count as absent."""
    test = _fields(rule, path, depth + 1, lookup)
    return lambda values, budget: any(
        test(container, budget) for container in [v for v in values if isinstance(v, dict)] or [{}]
    )


def _values(container: Mapping[str, Any], name: str, budget: Budget) -> list[Any]:
    """Return a field's values, flattening nested arrays."""
    budget.spend(_FIELD_STEPS)
    values, pending = [], [container[name]] if name in container else []
    while pending:
        if isinstance(value := pending.pop(), list):
            budget.spend(len(value))
            pending.extend(value)
        else:
            values.append(value)
    return values


class _ScalarSet:
    """A long array of scalars, indexed once for all the policies that test it."""

    def __init__(self, array: list[Any]) -> None:
        self.values = dict.fromkeys(array)

    def __contains__(self, choice: Any) -> bool:
        return choice in (self._numbers if isinstance(choice, Decimal) else self.values)

    @functools.cached_property
    def _numbers(self) -> set[Any]:
        return {_number(each) for each in self.values if isinstance(each, bytes)}


def _index_array(container: dict[str, Any], name: str) -> None:
    array = container.get(name)
    if isinstance(array, list) and len(array) >= _LONG_ARRAY:
        with suppress(TypeError):  # It holds an object or another array.
            container[name] = _ScalarSet(array)


def _values_by_path(container: Mapping[str, Any], name: str, budget: Budget) -> list[Any]:
    """If there is no field `a.b`, that name leads to the field b of the object a."""
    values: list[Any] = [container]
    for part in [name] if name in container else name.split("."):
        objects = [each for each in values if isinstance(each, dict)]
        values = []
        for each in objects:
            _index_array(each, part)
            values += _values(each, part, budget)
    return values


def _alternatives(rule: Any, path: str) -> Test:
    """Compile a list of allowed values and comparisons to a test of a field's values."""
    if not isinstance(rule, list) or not rule:
        reject(path, 'a field takes an object, or a list of what it may be, such as ["paid"]')
    presences, comparisons = set(), []
    for choice in rule:
        match choice:
            case {"exists": bool(present), **others} if not others:
                presences.add(present)
            case dict():
                comparisons.append(choice)
            case list():
                reject(path, "a list cannot hold a list")
    exact = [choice for choice in rule if not isinstance(choice, dict)]
    passes = any_of([one_of(exact), *(comparison(choice, path) for choice in comparisons)])
    cost = functools.reduce(Cost.plus, map(cost_of, comparisons), Cost())

    def test_set(scalars: _ScalarSet, budget: Budget) -> bool:
        budget.spend(len(exact))
        return any(choice in scalars for choice in exact) or (
            bool(comparisons) and any(passes(_charged(v, cost, budget)) for v in scalars.values)
        )

    def test(values: list[Any], budget: Budget) -> bool:
        leaves = [each for each in values if not isinstance(each, dict)]
        return bool(leaves) in presences or any(
            test_set(leaf, budget)
            if type(leaf) is _ScalarSet
            else passes(_charged(leaf, cost, budget))
            for leaf in leaves
        )

    return test


def _charged(leaf: Any, cost: Cost, budget: Budget) -> Any:
    """Charge the budget for comparing a value, and return the value ready to compare."""
    if not isinstance(leaf, bytes):
        budget.spend(cost.of_text(len(leaf)) if isinstance(leaf, str) else cost.steps)
        return leaf
    # Converting and hashing a number is slow if it is long or has an exponent.
    steps = cost.steps + (1 if b"e" not in leaf.lower() else _EXPONENT_STEPS)
    budget.spend(steps * (1 + 2 * len(leaf) // CHARACTERS_PER_STEP))
    return _number(leaf)


def _number(leaf: bytes) -> Decimal | bytes:
    try:
        return Decimal(leaf.decode())
    except ArithmeticError:  # Its exponent is out of range, so no pattern can name it.
        return leaf
