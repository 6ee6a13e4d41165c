# Generated from ../aio/dead_letters.py by `make generate`. Do not edit.
"""Builds a `RedrivePolicy` from the name of a dead-letter queue."""

from typing import TYPE_CHECKING

from rowq.client.errors import InvalidRequest, QueueNotFound
from rowq.client.values import Setting, name_of
from rowq.engine import DEFAULT_MAX_RECEIVES, MAX_RECEIVES, MAX_RETENTION_S, RedrivePolicy

if TYPE_CHECKING:
    from rowq.client.sync.queue_settings import QueueSettings


def add_redrive_policy(
    source: "QueueSettings",
    attributes: dict[str, Setting],
    dead_letter_queue: "QueueSettings | str | None",
    max_receives: int | str | None,
) -> None:
    """Add the policy to `attributes`, and create the dead-letter queue if it is missing."""
    if "RedrivePolicy" in attributes:
        raise InvalidRequest("Give a RedrivePolicy, or dead_letter_queue and max_receives.")
    if dead_letter_queue is None:
        raise InvalidRequest("max_receives needs a dead_letter_queue.")
    count = DEFAULT_MAX_RECEIVES if max_receives is None else max_receives
    if not (str(count).isdecimal() and 1 <= int(count) <= MAX_RECEIVES):
        raise InvalidRequest(f"max_receives must be a whole number from 1 to {MAX_RECEIVES}.")
    target = source.client.queue(name_of(dead_letter_queue))
    if target.name == source.name:
        raise InvalidRequest(f"{source.name} cannot be its own dead-letter queue.")
    if target.is_fifo != source.is_fifo:
        raise InvalidRequest(
            "A queue and its dead-letter queue both end in .fifo, or neither does."
        )
    try:
        arn = target.arn()
    except QueueNotFound:
        # Dead letters wait for a person to look at them, so they get the longest retention.
        source.client.create_queue(target.name, MessageRetentionPeriod=MAX_RETENTION_S)
        arn = target.arn()
    attributes["RedrivePolicy"] = RedrivePolicy(arn, target.name, int(count)).to_json()
