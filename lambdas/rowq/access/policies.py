"""Parses and evaluates queue policies.

A policy that could affect a caller in a way that rowq cannot enforce is rejected when it is set.
"""

import functools
import json
import logging
import re
from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from rowq.access.issued_keys import ISSUED_KEY_ID
from rowq.access.principals import ACCOUNT, Principal
from rowq.engine import MAX_POLICY_CHARACTERS, InvalidAttributeValue, queue_name_in_arn

_POLICY_ELEMENTS = {"Version", "Id", "Statement"}
_STATEMENT_ELEMENTS = {"Sid", "Effect", "Principal", "Condition"} | {
    f"{negation}{element}" for negation in ("", "Not") for element in ("Action", "Resource")
}
_BOOLEANS = {"true": True, "false": False}
# AWS sets these keys only when an AWS service is the caller, which never happens with rowq.
_SOURCE_KEYS = {f"aws:source{part}" for part in ("arn", "account", "owner", "orgid", "orgpaths")}
_TEXT_OPERATOR = re.compile(
    r"(?P<set>ForAllValues:|ForAnyValue:)?(?:Arn|String)(?P<negated>Not)?"
    r"(?:Equals|EqualsIgnoreCase|Like)(?P<if_exists>IfExists)?"
)

Document = dict[str, Any]

log = logging.getLogger(__name__)


class Effect(StrEnum):
    ALLOW = "Allow"
    DENY = "Deny"


class PolicyRequest(NamedTuple):
    principal: Principal
    # Every name by which a policy may refer to the action.
    actions: tuple[str, ...]
    queue_arn: str
    secure: bool
    # The account that the queue belongs to.
    account: str


class Patterns(NamedTuple):
    """The patterns of an element such as Action, or of NotAction if `negated` is set."""

    globs: tuple[str, ...]
    negated: bool

    def match(self, names: Iterable[str]) -> bool:
        return any(fnmatchcase(name, glob) for name in names for glob in self.globs) != self.negated


class Statement(NamedTuple):
    effect: Effect
    principals: frozenset[str]
    actions: Patterns
    resources: Patterns
    # The values of aws:SecureTransport for which the statement applies.
    transports: frozenset[bool]

    def applies(self, request: PolicyRequest) -> bool:
        names = {"*", *request.principal}
        if self.effect is Effect.ALLOW:
            # As in IAM, allowing the queue's own account adds nothing to a caller's own rights.
            names.discard(request.account)
        return (
            request.secure in self.transports
            and not self.principals.isdisjoint(names)
            and self.actions.match(f"sqs:{action}".lower() for action in request.actions)
            and self.resources.match((request.queue_arn, queue_name_in_arn(request.queue_arn)))
        )


def evaluate(policy: str, request: PolicyRequest) -> Effect | None:
    """Return the policy's decision, or None if no statement applies. Deny overrides Allow."""
    try:
        effects = {each.effect for each in parse(policy) if each.applies(request)}
    except InvalidAttributeValue as error:
        # The policy was written directly to the table, or by a later release. It may contain a
        # Deny, so the safe decision is to deny.
        log.error("The policy of %s is unreadable, so it denies all: %s", request.queue_arn, error)
        return Effect.DENY
    return Effect.DENY if Effect.DENY in effects else next(iter(effects), None)


@functools.lru_cache(maxsize=256)
def parse(policy: str) -> tuple[Statement, ...]:
    return tuple(map(_statement, read_document(policy)["Statement"])) if policy else ()


def read_document(policy: str) -> Document:
    """Parse the policy's JSON. In the result, Statement is always a list."""
    if len(policy) > MAX_POLICY_CHARACTERS:
        raise _invalid(f"Must be at most {MAX_POLICY_CHARACTERS} characters long.")
    try:
        document = json.loads(policy, object_pairs_hook=_reject_duplicate_keys)
    except (ValueError, RecursionError):
        raise _invalid("Must be JSON.") from None
    _check_elements(document, _POLICY_ELEMENTS, "A policy")
    return {**document, "Statement": _as_list(document.get("Statement", []))}


def _statement(spec: Any) -> Statement:
    _check_elements(spec, _STATEMENT_ELEMENTS, "A statement")
    if spec.get("Effect") not in list(Effect):
        raise _invalid("Effect must be Allow or Deny.")
    principals = _principals(spec.get("Principal"))
    actions = _patterns(spec, "Action", default=None)
    if unqualified := [glob for glob in actions.globs if glob != "*" and ":" not in glob]:
        raise _invalid(f"The action {unqualified[0]} must name its service, as in sqs:SendMessage.")
    resources = _patterns(spec, "Resource", default="*")
    effect = Effect(spec["Effect"])
    return Statement(
        effect,
        principals,
        actions._replace(globs=tuple(glob.lower() for glob in actions.globs)),
        # A resource also matches by queue name alone, so a policy copied from SQS keeps working.
        resources._replace(globs=(*resources.globs, *map(queue_name_in_arn, resources.globs))),
        # A statement that names only AWS services matches no caller, so its conditions are ignored.
        _transports(spec.get("Condition", {}), effect) if principals else frozenset(),
    )


def _principals(spec: Any) -> frozenset[str]:
    if spec == "*":
        return frozenset("*")
    if not spec:
        raise _invalid("A statement must have a Principal.")
    _check_elements(spec, {"AWS", "Service"}, "A Principal")
    named = {kind: _strings(names, f"Principal.{kind}") for kind, names in spec.items()}
    return frozenset(map(_principal, named.get("AWS", ())))


def _principal(text: str) -> str:
    if text == "*" or ACCOUNT.fullmatch(text) or ISSUED_KEY_ID.fullmatch(text):
        return text
    if principal := Principal.of(text):
        return principal.name
    raise _invalid(f"The principal {text} is not *, an account, an IAM ARN or an issued key's id.")


def _patterns(spec: Document, element: str, *, default: str | None) -> Patterns:
    negated = f"Not{element}" in spec
    if negated and element in spec:
        raise _invalid(f"A statement has {element} or Not{element}, not both.")
    texts = _strings(spec[f"Not{element}"] if negated else spec.get(element, default), element)
    if any("${" in text for text in texts):
        raise _invalid("rowq does not support policy variables.")
    # In IAM a bracket is an ordinary character, so it is escaped for fnmatch.
    return Patterns(tuple(text.replace("[", "[[]") for text in texts), negated)


def _transports(condition: Any, effect: Effect) -> frozenset[bool]:
    if type(condition) is not dict or any(type(each) is not dict for each in condition.values()):
        raise _invalid("A Condition must be an object of objects.")
    tests = [(op, key, values) for op, keys in condition.items() for key, values in keys.items()]
    on_source = [test for test in tests if test[1].lower() in _SOURCE_KEYS]
    holding = [_holds_without_source(*test) for test in on_source]
    # An Allow that tests a source key is meant for an AWS service, so it never applies. A Deny
    # applies only if all its tests hold.
    if on_source and (effect is Effect.ALLOW or not all(holding)):
        return frozenset()
    transports = frozenset(_BOOLEANS.values())
    for operator, key, values in (test for test in tests if test not in on_source):
        if operator not in ("Bool", "BoolIfExists") or key.lower() != "aws:securetransport":
            raise _unenforceable(operator, key)
        transports &= _booleans(key, values)
    return transports


def _holds_without_source(operator: str, key: str, values: Any) -> bool:
    """Evaluate a condition as IAM does when the request does not have the key."""
    if operator == "Null":
        return True in _booleans(key, values)
    if not (match := _TEXT_OPERATOR.fullmatch(operator)):
        raise _unenforceable(operator, key)
    _strings(values, key)
    if match["if_exists"]:
        return True
    return match["set"] == "ForAllValues:" if match["set"] else bool(match["negated"])


def _booleans(key: str, values: Any) -> set[bool]:
    words = {str(value).lower() for value in _as_list(values)}
    if not words or words - _BOOLEANS.keys():
        raise _invalid(f"{key} must be true or false.")
    return {_BOOLEANS[word] for word in words}


def _unenforceable(operator: str, key: str) -> InvalidAttributeValue:
    return _invalid(
        f"rowq cannot enforce the condition {operator} on {key}. It understands Bool on "
        "aws:SecureTransport, and string and ARN conditions on aws:SourceArn and aws:SourceAccount."
    )


def _check_elements(spec: Any, known: set[str], what: str) -> None:
    if type(spec) is not dict:
        raise _invalid(f"{what} must be a JSON object.")
    if unknown := spec.keys() - known:
        raise _invalid(f"{what} may not have {min(unknown)}: rowq would not enforce it.")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Document:
    document = dict(pairs)
    if len(document) < len(pairs):
        raise _invalid("An object has the same element twice.")
    return document


def _strings(value: Any, element: str) -> list[str]:
    values = _as_list(value)
    if not values or not all(type(each) is str and each for each in values):
        raise _invalid(f"{element} must be a string, or a list of them.")
    return values


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _invalid(reason: str) -> InvalidAttributeValue:
    return InvalidAttributeValue(f"Invalid value for the parameter Policy. Reason: {reason}")
