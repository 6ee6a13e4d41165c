"""Sending a file's messages in order, once all of them have been checked."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import rowq
from rowq.client.messages import send_members
from rowq.engine import PRIORITY
from rowq_cli.terminal import Failure, note, pluralise, progress
from rowq_cli.transfer import payload_files
from rowq_cli.transfer.lines import BadFile, Line, lines_of
from rowq_cli.transfer.send_messages import Numbered, send_all
from rowq_cli.transfer.send_validator import SendValidator


def load(
    queue: rowq.Queue,
    file: IO[bytes],
    read: Callable[[Iterable[Line]], Iterable[Numbered]],
    *,
    from_line: int,
    payloads: Path | None = None,
    parallel: int,
    dry_run: bool = False,
) -> int:
    """Returns how many messages were sent, or would be."""
    validator, run = SendValidator(queue), uuid.uuid4().hex
    place = getattr(file, "name", "<stdin>")

    def messages() -> Iterator[Numbered]:
        for number, message in read(lines):
            if number < from_line:
                continue
            if validator.queue.deduplication_s:
                # A unique id per line stops similar lines from being dropped as duplicates,
                # and makes it safe to retry a batch.
                message = replace(message, deduplication_id=f"{run}-{number}")
            yield number, message

    with lines_of(file) as lines:
        try:
            if not any(lines):
                raise Failure(f"{place} is empty.")
            total = _check(validator, messages(), payloads)
        except BadFile as error:
            raise Failure(f"{place}, {error} Nothing was sent.") from None
        try:
            return total if dry_run else send_all(queue, messages(), total, payloads, parallel)
        except BadFile as error:
            raise Failure(
                f"{place} changed while it was being sent, and stops at {error}"
            ) from None


def _check(validator: SendValidator, messages: Iterable[Numbered], payloads: Path | None) -> int:
    total = prioritised = 0
    with progress("Checking", None) as on_progress:
        for total, (number, message) in enumerate(messages, 1):
            members = send_members(message)
            if rejection_reason := validator.rejection_reason(members):
                raise BadFile(number, rejection_reason)
            try:
                if path := payload_files.path_of(str(message.body), payloads):
                    payload_files.check(path)
            except ValueError as problem:
                raise BadFile(number, str(problem)) from None
            prioritised += PRIORITY in members.get("MessageAttributes", ())
            on_progress(total)
    if prioritised and not validator.queue.priority_levels:
        note(
            f"{validator.queue.name} has no --priority-levels, so it will keep the priority of "
            f"{pluralise(prioritised)} without acting on it."
        )
    return total
