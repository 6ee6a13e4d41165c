"""Creating queues in rowq with the settings that they have in another SQS service."""

import uuid
from collections.abc import Mapping

import rowq
from rowq.engine import (
    KMS_KEY,
    KMS_REUSE,
    MANAGED_SSE,
    SETTINGS,
    RedriveAllowPolicy,
    queue_name_in_arn,
    sibling_arn,
)
from rowq_cli.settings import QueueSettings, redrive_policy_in
from rowq_cli.terminal import Exit, Failure, note

# These attributes are not copied, because they name the other service's principals and keys.
_ADVICE = {
    "Policy": "Give its callers rights with `rowq grant` or `rowq keys create`.",
    KMS_KEY: "A deployment has one key, for all its queues.",
}
_NOT_COPIED = {*_ADVICE, KMS_REUSE, MANAGED_SSE, "Paused"}
_POLICIES = {"RedrivePolicy", "RedriveAllowPolicy"}
_FIFO_ONLY = {name for name, setting in SETTINGS.items() if setting.queues == "fifo"}


def create_missing(source: rowq.Client, target: rowq.Client, names: list[str]) -> list[str]:
    """Create the missing queues and their dead-letter queues. Return all of their names."""
    found: dict[str, dict[str, str]] = {}
    waiting = list(names)
    for name in waiting:
        found[name] = source.queue(name).attributes()
        if (policy := redrive_policy_in(found[name])) and policy.target not in waiting:
            waiting.append(policy.target)
    # A dead-letter queue must exist before its source can name it.
    made: set[str] = set()

    def make(name: str) -> None:
        if name not in made:
            made.add(name)
            if policy := redrive_policy_in(found[name]):
                make(policy.target)
            _copy(source.queue(name), found[name], target)

    for name in names:
        make(name)
    return waiting


def _copy(original: rowq.Queue, found: Mapping[str, str], target: rowq.Client) -> None:
    name = original.name
    skipped = _NOT_COPIED | _POLICIES | (set() if original.is_fifo else _FIFO_ONLY)
    wanted = {key: found[key] for key in SETTINGS.keys() - skipped if found.get(key)}
    try:
        existing = target.queue(name).attributes()
    except rowq.QueueNotFound:
        existing = {}
    if existing:
        differing = [key for key, value in wanted.items() if existing.get(key) != value]
        differing += ["RedrivePolicy"] * (_target_and_count(existing) != _target_and_count(found))
        if differing:
            note(f"{name} exists here, and keeps its own {', '.join(sorted(differing))}.")
        return
    queue = target.create_queue(name, tags=original.tags(), **wanted)
    if policies := _policies(found, queue.attributes("QueueArn")["QueueArn"]):
        queue.configure(**policies)
    note(f"Created {name}, with the settings that it has at the source.")
    for key, advice in _ADVICE.items():
        if found.get(key):
            note(f"The {key} of {name} was not copied. {advice}")


def _target_and_count(found: Mapping[str, str]) -> tuple[str, int] | None:
    policy = redrive_policy_in(found)
    return (policy.target, policy.max_receives) if policy else None


def _policies(found: Mapping[str, str], arn: str) -> dict[str, str]:
    """Return the redrive policies, with their ARNs rewritten for the target service."""
    policies: dict[str, str] = {}
    if policy := redrive_policy_in(found):
        policies |= QueueSettings({}, {}, policy.target, policy.max_receives).redrive_policy(arn)
    if text := found.get("RedriveAllowPolicy"):
        permission, sources = RedriveAllowPolicy.parse(text)
        ours = [sibling_arn(arn, queue_name_in_arn(source)) for source in sources]
        policies["RedriveAllowPolicy"] = RedriveAllowPolicy(permission, ours).to_json()
    return policies


def require_distinct(source: rowq.Queue, target: rowq.Queue) -> None:
    """Fail if both are one queue. URLs and ARNs cannot show that, so a temporary tag is used."""
    if source.attributes("CreatedTimestamp") != target.attributes("CreatedTimestamp"):
        return
    mark = f"rowq-migrate-{uuid.uuid4().hex}"
    target.tag({mark: "probe"})
    try:
        if mark in source.tags():
            raise Failure(f"{source.name} is the same queue at both ends.", Exit.USAGE)
    finally:
        target.untag(mark)
