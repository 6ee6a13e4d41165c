"""Sending a file's messages in order, once all of them have been checked."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import rowq
from rowq.client.messages import send_members
from rowq.engine import PRIORITY
from rowq_cli.terminal import Failure, counted, note, progress
from rowq_cli.transfer import payload_files
from rowq_cli.transfer.lines import BadFile, Line, lines_of
from rowq_cli.transfer.rules import Rules
from rowq_cli.transfer.sending import Numbered, send_all


def load(
    queue: rowq.Queue,
    file: IO[bytes],
    read: Callable[[Iterable[Line]], Iterable[Numbered]],
    *,
    from_line: int,
    payloads: Path | None = None,
    parallel: int = 1,
    dry_run: bool = False,
) -> int:
    """Returns how many messages were sent, or would be."""
    rules, run = Rules(queue), uuid.uuid4().hex
    place = getattr(file, "name", "<stdin>")

    def messages() -> Iterator[Numbered]:
        for number, message in read(lines):
            if number < from_line:
                continue
            if rules.queue.deduplication_s:
                # With an id of its own, no line is dropped for its likeness to another message,
                # and a batch that has to be repeated still arrives once.
                message = replace(message, deduplication_id=f"{run}-{number}")
            yield number, message

    with lines_of(file) as lines:
        try:
            if not any(lines):
                raise Failure(f"{place} is empty.")
            total = _check(rules, messages(), payloads)
        except BadFile as error:
            raise Failure(f"{place}, {error} Nothing was sent.") from None
        try:
            return total if dry_run else send_all(queue, messages(), total, payloads, parallel)
        except BadFile as error:
            raise Failure(
                f"{place} changed while it was being sent, and stops at {error}"
            ) from None


def _check(rules: Rules, messages: Iterable[Numbered], payloads: Path | None) -> int:
    total = prioritised = 0
    with progress("Checking", None) as reached:
        for total, (number, message) in enumerate(messages, 1):
            members = send_members(message)
            if objection := rules.objection(members):
                raise BadFile(number, objection)
            try:
                if path := payload_files.path_of(message.body, payloads):
                    payload_files.check(path)
            except ValueError as problem:
                raise BadFile(number, str(problem)) from None
            prioritised += PRIORITY in members.get("MessageAttributes", ())
            reached(total)
    if prioritised and not rules.queue.priority_levels:
        note(
            f"{rules.queue.name} has no --priority-levels, so it will keep the priority of "
            f"{counted(prioritised)} without acting on it."
        )
    return total
