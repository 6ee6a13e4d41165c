"""AddPermission and RemovePermission, which edit a queue's policy."""

import json
import re
from collections.abc import Callable, Mapping

from rowq.access.policies import Document, parse, read_document
from rowq.access.principals import ACCOUNT
from rowq.access.rules import QUEUE_RULES
from rowq.engine import InvalidParameterValue, MissingParameter, Queue
from rowq.protocol.actions.call import Call
from rowq.protocol.errors import OverLimit

POLICY = "Policy"
MAX_ACTIONS = 7

_LABEL = re.compile(r"[A-Za-z0-9_-]{1,80}")


async def add_permission(call: Call) -> None:
    label, arn = call.input["Label"], call.addresses.arn(call.queue)
    accounts, actions = call.input["AWSAccountIds"], call.input["Actions"]
    _check_permission(label, accounts, actions)
    statement = {
        "Sid": label,
        "Effect": "Allow",
        "Principal": {
            "AWS": _unwrap_single([f"arn:aws:iam::{account}:root" for account in accounts])
        },
        "Action": _unwrap_single([f"SQS:{action}" for action in actions]),
        "Resource": arn,
    }

    def add(policy: str) -> Mapping[str, str]:
        empty: Document = {"Version": "2008-10-17", "Id": f"{arn}/SQSDefaultPolicy"}
        document = read_document(policy) if policy else empty | {"Statement": []}
        if any(each.get("Sid") == label for each in document["Statement"]):
            raise InvalidParameterValue.of("Label", label, "Already exists.")
        return _with_statements(document, [*document["Statement"], statement])

    await edit_policy(call, add)


async def remove_permission(call: Call) -> None:
    label = call.input["Label"]

    def remove(policy: str) -> Mapping[str, str]:
        document = read_document(policy or "{}")
        kept = [each for each in document["Statement"] if each.get("Sid") != label]
        if kept == document["Statement"]:
            raise InvalidParameterValue.of("Label", label, "can't find label.")
        return _with_statements(document, kept)

    await edit_policy(call, remove)


async def edit_policy(call: Call, edit: Callable[[str], Mapping[str, str]]) -> None:
    """`edit` takes the current policy, and returns the attributes to set, including `Policy`."""

    def checked_changes(queue: Queue) -> Mapping[str, str]:
        before = queue.attributes.get(POLICY, "")
        changes = edit(before)
        parse(changes[POLICY])
        call.permissions.require_no_gain(call.queue, before, changes[POLICY])
        return changes

    await call.engine.edit_attributes(call.queue, checked_changes)


def _check_permission(label: str, accounts: list[str], actions: list[str]) -> None:
    if not _LABEL.fullmatch(label):
        reason = "Must be 1 to 80 alphanumeric characters, hyphens or underscores."
        raise InvalidParameterValue.of("Label", label, reason)
    if not accounts or not actions:
        raise MissingParameter("Actions" if accounts else "AWSAccountIds")
    if len(actions) > MAX_ACTIONS:
        raise OverLimit(f"{len(actions)} Actions were found, maximum allowed is {MAX_ACTIONS}.")
    for account in accounts:
        if not ACCOUNT.fullmatch(account):
            raise InvalidParameterValue.of("AWSAccountIds", account, "Must be 12 digits.")
    for action in actions:
        if action != "*" and action not in QUEUE_RULES:
            raise InvalidParameterValue.of("Actions", action, "Must be an action on a queue, or *.")


def _with_statements(document: Document, statements: list[Document]) -> Mapping[str, str]:
    changed = json.dumps(document | {"Statement": statements}, separators=(",", ":"))
    return {POLICY: changed if statements else ""}


def _unwrap_single(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values
