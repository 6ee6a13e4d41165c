"""The operators of event patterns, each of which tests one JSON scalar, and their costs."""

import functools
import ipaddress
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.model.pattern_budget import Cost

_ORDERS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_WILDCARD_TOKEN = re.compile(r"\\.?|.", re.DOTALL)

Test = Callable[[Any], bool]


def reject(path: str, reason: str) -> NoReturn:
    place = f" at {path}" if path else ""
    raise InvalidParameterValue(f"The filter pattern is invalid{place}: {reason}.") from None


def cost_of(choice: dict[str, Any]) -> Cost:
    """Return the cost of a comparison that `comparison` has already validated."""
    [(name, operand)] = choice.items()
    match name, operand:
        case "anything-but", dict():
            [(inner, operands)] = operand.items()
            costs = (cost_of({inner: each}) for each in _as_list(operands, ""))
            return functools.reduce(Cost.plus, costs, Cost())
        case "wildcard", _:
            searched = _pieces(operand, "")[1:-1]
            longest = max(map(len, searched), default=0)
            return Cost(2 + len(searched) // 2, scans=1 if searched else 0, rescans=longest // 4)
        case "cidr", _:
            return Cost(30, scans=5)
        case ("equals-ignore-case", _) | ("prefix" | "suffix", dict()):
            return Cost(2, scans=3)
        case "numeric", _:
            return Cost(3)
    return Cost()


def any_of(tests: list[Test]) -> Test:
    return lambda value: any(test(value) for test in tests)


def one_of(choices: list[Any]) -> Test:
    # The type is part of the key, because in Python True equals 1.
    allowed = {(isinstance(choice, bool), choice) for choice in choices}
    return lambda value: (isinstance(value, bool), value) in allowed


def comparison(choice: dict[str, Any], path: str) -> Test:
    if len(choice) != 1:
        reject(path, "a comparison is an object with exactly one operator")
    [(name, operand)] = choice.items()
    match name:
        case "anything-but":
            excluded = _excluded(operand, path)
            return lambda value: not excluded(value)
        case "numeric":
            return _numeric(operand, path)
        case "exists":
            reject(path, "exists takes true or false")
    return _text_comparison(name, operand, path)


def _excluded(operand: Any, path: str) -> Test:
    if isinstance(operand, dict) and len(operand) == 1 and "cidr" not in operand:
        [(name, operands)] = operand.items()
        return any_of([_text_comparison(name, each, path) for each in _as_list(operands, path)])
    choices = _as_list(operand, path)
    if any(isinstance(choice, dict | list) for choice in choices):
        reject(path, "anything-but takes values, or one comparison of text such as prefix")
    return one_of(choices)


def _as_list(operand: Any, path: str) -> list[Any]:
    if operand == []:
        reject(path, "anything-but cannot take an empty list")
    return operand if isinstance(operand, list) else [operand]


def _numeric(operand: Any, path: str) -> Test:
    match operand:
        case [str(sign), Decimal() as bound] if sign in _ORDERS:
            bounds = [(_ORDERS[sign], bound)]
        case [">" | ">=" as above, Decimal() as low, "<" | "<=" as below, Decimal() as high] if (
            low < high
        ):
            bounds = [(_ORDERS[above], low), (_ORDERS[below], high)]
        case _:
            reject(path, 'numeric takes a bound or a rising range, such as [">", 0, "<=", 5]')
    return lambda value: (
        isinstance(value, Decimal) and all(holds(value, bound) for holds, bound in bounds)
    )


def _text_comparison(name: str, operand: Any, path: str) -> Test:
    test: Callable[[str], bool]
    match name, operand:
        case "prefix" | "suffix", {"equals-ignore-case": str(affix), **others} if not others:
            exact = _text_comparison(name, affix.lower(), path)
            return lambda value: isinstance(value, str) and exact(value.lower())
        case "prefix", str():
            test = operator.methodcaller("startswith", operand)
        case "suffix", str():
            test = operator.methodcaller("endswith", operand)
        case "equals-ignore-case", str():
            lowered = operand.lower()
            return lambda value: isinstance(value, str) and value.lower() == lowered
        case "wildcard", str():
            test = _wildcard(operand, path)
        case "cidr", str():
            test = _cidr(operand, path)
        case "prefix" | "suffix" | "equals-ignore-case" | "wildcard" | "cidr", _:
            reject(path, f"{name} takes a string")
        case _:
            reject(path, f"{name} is not an operator that can stand here")
    return lambda value: isinstance(value, str) and test(value)


def _pieces(operand: str, path: str) -> list[str]:
    """The literal texts around a wildcard's stars."""
    pieces = [""]
    for token in _WILDCARD_TOKEN.findall(operand):
        if token == "*":
            pieces.append("")
        elif token[0] != "\\" or token in ("\\*", "\\\\"):
            pieces[-1] += token[-1]
        else:
            reject(path, "in a wildcard, a backslash may only come before * or a backslash")
    return pieces


def _wildcard(operand: str, path: str) -> Callable[[str], bool]:
    pieces = _pieces(operand, path)
    if len(pieces) == 1:
        return one_of(pieces)
    first, *middle, last = pieces
    if "" in middle:
        reject(path, "a wildcard cannot have two * in a row")

    def test(text: str) -> bool:
        # Matching each piece as early as possible is always safe, so no backtracking is needed.
        at = len(first)
        for piece in middle:
            if (at := text.find(piece, at)) < 0:
                return False
            at += len(piece)
        return text.startswith(first) and text.endswith(last, at)

    return test


def _cidr(operand: str, path: str) -> Callable[[str], bool]:
    try:
        network = ipaddress.ip_network(operand, strict=False)
    except ValueError:
        reject(path, "cidr takes a block of addresses, such as 10.0.0.0/24")
    return lambda text: (address := _address(text)) is not None and address in network


@functools.lru_cache(maxsize=1)
def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Cached, because parsing is slow and every CIDR block in a list tests the same text."""
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
