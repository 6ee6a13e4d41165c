"""A queue's settings, by the names that they have as options and in a file of queues."""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from rowq_cli.times import DURATION, spelled

if TYPE_CHECKING:
    from rowq.engine import RedrivePolicy

# As the value of a setting, this turns it off.
OFF = "off"
MAX_RECEIVES = 5
# Dead letters wait for a person, so their queue keeps them as long as it can.
DEAD_LETTER_QUEUE = {"MessageRetentionPeriod": "1209600"}


class _Backoff(click.ParamType[dict[str, float]]):
    name = "first,most[,times]"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> dict[str, float]:
        first, *rest = str(value).split(",")
        if len(rest) not in (1, 2):
            self.fail(f"{value!r} is not a backoff such as 5s,10m or 5s,10m,3.", param, ctx)
        return {
            "initialSeconds": DURATION(first, param, ctx),
            "multiplier": click.FLOAT(rest[1], param, ctx) if rest[1:] else 2,
            "maximumSeconds": DURATION(rest[0], param, ctx),
        }


class _Value(click.ParamType[str]):
    """What `kind` reads, as the text of a queue attribute."""

    def __init__(self, kind: click.ParamType[Any]) -> None:
        self.kind, self.name = kind, "on|off" if kind is click.BOOL else kind.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not str(value).strip():
            self.fail(f"It is empty. To turn it off, write {OFF}.", param, ctx)
        if value == OFF and self.kind is not click.BOOL:
            return ""
        # From its text, so that a file's `true` or 1.5 is not taken for the number 1.
        return json.dumps(self.kind(str(value), param, ctx))


class Setting(NamedTuple):
    attribute: str
    kind: click.ParamType[Any]
    meaning: str

    def shown(self, value: str) -> str:
        if self.kind is DURATION:
            return spelled(int(value), units=4)
        if isinstance(self.kind, _Backoff):
            first_s, times, most_s = json.loads(value).values()
            return f"{spelled(first_s, units=4)},{spelled(most_s, units=4)},{times:g}"
        return value


SETTINGS = {
    "lease": Setting("VisibilityTimeout", DURATION, "How long a receiver holds a message."),
    "retention": Setting("MessageRetentionPeriod", DURATION, "How long a message is kept."),
    "delay": Setting("DelaySeconds", DURATION, "How long each message waits before it is due."),
    "max-delay": Setting("MaximumDelaySeconds", DURATION, "How far ahead a sender may schedule."),
    "wait": Setting("ReceiveMessageWaitTimeSeconds", DURATION, "How long a receive waits."),
    "max-size": Setting("MaximumMessageSize", click.INT, "The largest message, in bytes."),
    "backoff": Setting("RetryBackoff", _Backoff(), "The wait after each failure, such as 5s,10m."),
    "priority-levels": Setting("PriorityLevels", click.INT, "How many priorities, up to 10."),
    "starvation": Setting(
        "PriorityStarvationSeconds", DURATION, "The wait after which any priority is served."
    ),
    "deduplication-window": Setting(
        "DeduplicationWindowSeconds", DURATION, "How long a deduplication id is remembered."
    ),
    "content-deduplication": Setting(
        "ContentBasedDeduplication", click.BOOL, "On a FIFO queue, deduplicate by the body."
    ),
    "idle-expiry": Setting("IdleExpirySeconds", DURATION, "Delete the queue once unused so long."),
}
_SUBJECTS = {
    attribute: f"{name}{', in seconds' * (kind is DURATION)}: "
    for name, (attribute, kind, _) in SETTINGS.items()
}


class Wanted(NamedTuple):
    """What was asked of one queue. What was not mentioned is left as it is."""

    attributes: dict[str, str]
    tags: dict[str, str]
    dead_letter_queue: str | None = None
    max_receives: int | None = None
    # Whether a shorter retention may expire messages that the queue holds.
    force: bool = False

    @property
    def target(self) -> str | None:
        """The dead-letter queue that has to exist."""
        return None if self.dead_letter_queue == OFF else self.dead_letter_queue

    def keeping_policy(self, current: Mapping[str, str]) -> "Wanted":
        """If only one half of the dead-letter policy is given, the other half stays as it is."""
        policy = dead_letter_policy(current)
        if not (policy and (self.dead_letter_queue or self.max_receives)):
            return self
        target = policy.target if self.dead_letter_queue is None else self.dead_letter_queue
        return self._replace(
            dead_letter_queue=target, max_receives=self.max_receives or policy.max_receives
        )


def redrive_policy(target_arn: str, max_receives: int | None) -> dict[str, str]:
    policy = {"deadLetterTargetArn": target_arn, "maxReceiveCount": max_receives or MAX_RECEIVES}
    return {"RedrivePolicy": json.dumps(policy)}


def dead_letter_policy(attributes: Mapping[str, str]) -> "RedrivePolicy | None":
    from rowq.engine import RedrivePolicy

    text = attributes.get("RedrivePolicy")
    return RedrivePolicy.parse(text) if text else None


def check(name: str, wanted: Wanted, current: Mapping[str, str] | None = None) -> None:
    """Raises ValueError for what can be refused before any queue has been touched.

    Given the queue's `current` attributes (none, if it is new), the settings must also go together.
    """
    from rowq.access import policies
    from rowq.engine import QueueError, attributes, validation

    fifo = name.endswith(".fifo")
    if wanted.dead_letter_queue == "":
        raise ValueError(f"dead-letter-queue is empty. To turn it off, write {OFF}.")
    if wanted.max_receives and not wanted.dead_letter_queue:
        raise ValueError("max-receives needs a dead-letter-queue.")
    if wanted.target and wanted.target.endswith(".fifo") != fifo:
        raise ValueError("A queue and its dead-letter queue both end in .fifo, or neither does.")
    if "ContentBasedDeduplication" in wanted.attributes and not fifo:
        raise ValueError("content-deduplication is for FIFO queues, whose names end in .fifo.")
    subject = f"The name {name}: "
    try:
        validation.check_queue_name(name, fifo=fifo)
        subject = f"The name {wanted.target}: "
        validation.check_queue_name(wanted.target or name, fifo=fifo)
        subject = ""
        validation.check_tags(wanted.tags)
        policies.parse(wanted.attributes.get("Policy", ""))
        changes: dict[str, str] = {}
        for attribute, value in wanted.attributes.items():
            subject = _SUBJECTS.get(attribute, "")
            changes |= attributes.normalised({attribute: value}, fifo=fifo)
        subject = ""
        policy = dead_letter_policy(changes)
        if name in (wanted.target, policy and policy.target):
            raise ValueError(f"{name} cannot be its own dead-letter queue. Give another name.")
        if current is not None:
            attributes.changed({**attributes.defaults(fifo=fifo), **current}, changes)
    except QueueError as error:
        raise ValueError(f"{subject}{error}") from None


def attribute_text(name: str, value: object) -> str:
    return _Value(SETTINGS[name].kind).convert(value, None, None)


def setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Each arrives under the name of its attribute."""
    for name, (attribute, kind, meaning) in reversed(SETTINGS.items()):
        command = click.option(f"--{name}", attribute, type=_Value(kind), help=meaning)(command)
    return command


def given(options: Mapping[str, str | None]) -> dict[str, str]:
    return {attribute: value for attribute, value in options.items() if value is not None}
