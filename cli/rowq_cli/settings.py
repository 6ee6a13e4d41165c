"""The settings that a user requests for a queue, and the checks made before they are applied."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from rowq.access import policies
from rowq.engine import (
    DEFAULT_MAX_RECEIVES,
    MAX_RETENTION_S,
    RETENTION,
    SETTINGS,
    CronJob,
    QueueError,
    RedrivePolicy,
    attributes,
    sibling_arn,
    validation,
)
from rowq_cli.setting_options import (
    DEAD_LETTER_QUEUE,
    MAX_RECEIVES_OPTION,
    OFF,
    OPTIONS,
)
from rowq_cli.terminal import Exit, Failure
from rowq_cli.times import format_duration

if TYPE_CHECKING:
    from rowq.webhooks import WebhookSettings


# Dead letters wait for a person to look at them, so their queue has the longest retention.
DEAD_LETTER_QUEUE_ATTRIBUTES = {RETENTION: str(MAX_RETENTION_S)}

_IDLE_EXPIRY = "IdleExpirySeconds"
_ARCHIVE = "ArchiveSeconds"


class BadSettings(Failure):
    def __init__(self, problem: str) -> None:
        super().__init__(problem, Exit.USAGE)


class QueueSettings(NamedTuple):
    """What the user requested for one queue. Anything not mentioned stays as it is."""

    attributes: dict[str, str]
    tags: dict[str, str]
    dead_letter_queue: str | None = None
    max_receives: int | None = None
    # Whether a shorter retention may expire messages that the queue holds.
    force: bool = False
    # Only a file of queues declares these.
    cron_jobs: tuple[CronJob, ...] = ()
    # Only a queues file sets this. False deletes the webhook.
    webhook: "WebhookSettings | Literal[False] | None" = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "QueueSettings":
        """Collect the values of `setting_options.click_options`."""
        given = {name: options[name] for name in SETTINGS if options.get(name) is not None}
        return cls(
            given | dict(options["by_api_name"]),
            dict(options["tags"]),
            options["dead_letter_queue"],
            options["max_receives"],
        )

    @property
    def target(self) -> str | None:
        """The name of the dead-letter queue, unless that is being turned off."""
        return None if self.dead_letter_queue == OFF else self.dead_letter_queue

    def with_current_policy(self, current: Mapping[str, str]) -> "QueueSettings":
        """If only the dead-letter queue or only the receive count is given, keep the other."""
        policy = redrive_policy_in(current)
        if not (policy and (self.dead_letter_queue or self.max_receives)):
            return self
        target = policy.target if self.dead_letter_queue is None else self.dead_letter_queue
        return self._replace(
            dead_letter_queue=target, max_receives=self.max_receives or policy.max_receives
        )

    def redrive_policy(self, arn: str) -> dict[str, str]:
        """Return the attribute to set, if any. `arn` is that of any queue of the same service."""
        if not self.target:
            return {"RedrivePolicy": ""} if self.dead_letter_queue else {}
        policy = {
            "deadLetterTargetArn": sibling_arn(arn, self.target),
            "maxReceiveCount": self.max_receives or DEFAULT_MAX_RECEIVES,
        }
        return {"RedrivePolicy": json.dumps(policy)}


def as_written(attributes: Mapping[str, str]) -> dict[str, str]:
    """Return a queue's settings by the names of their options, as a person would write them."""
    written = {}
    if policy := redrive_policy_in(attributes):
        written = {DEAD_LETTER_QUEUE: policy.target, MAX_RECEIVES_OPTION: str(policy.max_receives)}
    for name, option in OPTIONS.items():
        if value := attributes.get(option.attribute):
            written[name] = option.format(value)
    return written


def redrive_policy_in(attributes: Mapping[str, str]) -> RedrivePolicy | None:
    text = attributes.get("RedrivePolicy")
    return RedrivePolicy.parse(text) if text else None


def data_loss_questions(
    name: str, current: Mapping[str, str], changes: Mapping[str, str]
) -> list[str]:
    """Return a question for each of the valid `changes` that could delete a queue's messages."""
    questions = []
    if retention := shortened_to(RETENTION, current, changes):
        questions.append(f"Drop any message of {name} that is older than {retention}?")
    if idle_time := shortened_to(_IDLE_EXPIRY, current, changes):
        questions.append(f"Delete {name} and its messages once it has been unused for {idle_time}?")
    return questions


def archive_loss_question(
    name: str, current: Mapping[str, str], changes: Mapping[str, str]
) -> str | None:
    old_s = int(current.get(_ARCHIVE) or 0)
    if (new_s := int(changes.get(_ARCHIVE, old_s) or 0)) >= old_s:
        return None
    if not new_s:
        return f"Erase the archive of {name}?"
    return (
        f"Erase the archived messages that left {name} over {format_duration(new_s, units=4)} ago?"
    )


def group_limit_warning(
    name: str, current: Mapping[str, str], changes: Mapping[str, str]
) -> str | None:
    """What follows if these changes remove a standard queue's last limit for each group."""
    had, has = (
        any(attributes.get(each) for each in ("GroupRateLimit", "GroupMaxInFlight"))
        for attributes in (current, {**current, **changes})
    )
    if has or not had or name.endswith(".fifo"):
        return None
    return (
        "Without a limit for each group, any paused group will deliver again, and the queue "
        "must be empty before it can have such a limit again."
    )


def shortened_to(name: str, current: Mapping[str, str], changes: Mapping[str, str]) -> str | None:
    """Return the new duration if it is shorter than the current one. Unset means unlimited."""
    old, new = current.get(name), changes.get(name)
    if new and (not old or int(new) < int(old)):
        return format_duration(int(new), units=4)
    return None


def check(name: str, wanted: QueueSettings, current: Mapping[str, str] | None = None) -> None:
    """Raise BadSettings for any problem that can be found before a queue is created or changed.

    If the queue's `current` attributes are given (empty for a new queue), also check the
    combination of those and the changes.
    """
    fifo = name.endswith(".fifo")
    if wanted.dead_letter_queue == "":
        raise BadSettings(f"dead-letter-queue is empty. To turn it off, write {OFF}.")
    if wanted.max_receives and not wanted.dead_letter_queue:
        raise BadSettings("max-receives needs a dead-letter-queue.")
    if wanted.target and wanted.target.endswith(".fifo") != fifo:
        raise BadSettings("A queue and its dead-letter queue both end in .fifo, or neither does.")
    _check_name(name, fifo=fifo)
    _check_name(wanted.target or name, fifo=fifo)
    try:
        validation.check_tags(wanted.tags)
        policies.parse(wanted.attributes.get("Policy", ""))
        changes: dict[str, str] = {}
        for attribute, value in wanted.attributes.items():
            changes |= _normalised(attribute, value, fifo=fifo)
        policy = redrive_policy_in(changes)
        if name in (wanted.target, policy and policy.target):
            raise BadSettings(f"{name} cannot be its own dead-letter queue. Give another name.")
        if current is not None:
            attributes.changed({**attributes.defaults(fifo=fifo), **current}, changes)
    except QueueError as error:
        raise BadSettings(str(error)) from None


def _check_name(name: str, *, fifo: bool) -> None:
    try:
        validation.check_queue_name(name, fifo=fifo)
    except QueueError as error:
        raise BadSettings(f"The name {name}: {error}") from None


def _normalised(attribute: str, value: str, *, fifo: bool) -> dict[str, str]:
    """Validate one attribute. An error names the attribute's option, if it has one."""
    try:
        return attributes.normalised({attribute: value}, fifo=fifo)
    except QueueError as error:
        setting = SETTINGS.get(attribute)
        if not (setting and setting.option):
            raise
        if setting.queues == "fifo" and not fifo:
            problem = " is for FIFO queues, whose names end in .fifo."
        else:
            problem = (
                f", in seconds: {error}" if setting.type.notation == "duration" else f": {error}"
            )
        raise BadSettings(setting.option + problem) from None
