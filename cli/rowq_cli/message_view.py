"""Printing a message, as text or as JSON, and the events of its history."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

import click
import msgspec

import rowq
from rowq_cli.terminal import escaped, note, pluralise, print_json
from rowq_cli.times import from_now
from rowq_cli.transfer import records

BRIEF_CHARACTERS = 400
BRIEF_LINES = 6
# Indenting multiplies a body's size by its depth.
MAX_INDENTED_DEPTH = 24

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|[][{}]')
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}
_COLOURS = {
    "available": "green",
    "delayed": "blue",
    "in flight": "yellow",
    "backing off": "red",
    "archived": "magenta",
}


def show(message: rowq.Peeked | rowq.Message, as_json: bool, *, whole: bool) -> None:
    failures = _failures_of(message)
    if as_json:
        print_json(records.of(message, failures))
        return
    click.echo(_heading(message))
    labelled = [("group", message.group_id)] if message.group_id else []
    for name, (_, value) in message.typed_attributes.items():
        labelled.append(
            (name, pluralise(len(value), "byte") if isinstance(value, bytes) else value)
        )
    for name, text in labelled:
        _lines(text, whole, click.style(f"{escaped(name)}: ", fg="cyan"))
    _lines(_indented(message.body) if whole else message.body, whole)
    _show_failures(failures, whole)
    click.echo()


def _heading(message: rowq.Peeked | rowq.Message) -> str:
    heading = [click.style(escaped(message.id), bold=True)]
    facts = [f"sent {from_now(message.sent_at)}"]
    if isinstance(message, rowq.Peeked):
        state = message.state.lower().replace("_", " ")
        if message.state is rowq.State.ARCHIVED:
            facts.append((message.outcome or "still in the queue").lower().replace("_", "-"))
        elif message.state is not rowq.State.AVAILABLE:
            facts.append(f"due {from_now(message.due_at)}")
        if not (message.source and message.state is rowq.State.AVAILABLE):
            heading.append(click.style(state, fg=_COLOURS[state]))
    if message.source:
        heading.append(click.style(f"failed in {escaped(message.source)}", fg="red"))
    if message.replay_of:
        facts.append(f"a replay of {escaped(message.replay_of)}")
    if message.receive_count:
        facts.insert(0, pluralise(message.receive_count, "receive"))
    return "  ".join([*heading, click.style(", ".join(facts), dim=True)])


def show_event(event: rowq.Event, *, whole: bool) -> None:
    what = "purged" if event.purged else event.type.lower().replace("_", "-")
    if event.queue:
        what += escaped(f" to {event.queue}")
        if event.type is not rowq.EventType.DEAD_LETTERED:  # A dead letter keeps its id.
            what += escaped(f" as {event.message_id}")
    if event.copy_of:
        what += escaped(f" as a copy of {event.copy_of}")
    if event.failure:
        is_rejection = event.failure.type is rowq.FailureType.REJECT
        what = (
            f"{'rejected' if is_rejection else 'failed'} at receive {event.failure.receive_count}"
        )
    when = event.at.astimezone().isoformat(" ", "milliseconds")
    click.echo(f"{click.style(when, dim=True)}  {what}")
    if event.failure:
        _lines(event.failure.error if whole else _headline(event.failure), whole)


def _headline(failure: rowq.FailedDelivery) -> str:
    return failure.error.strip().partition("\n\n")[0]


def _failures_of(message: rowq.Peeked | rowq.Message) -> list[rowq.FailedDelivery]:
    if isinstance(message, rowq.Peeked):
        return message.failures
    if message.receive_count == 1:
        return []
    # A receive does not return them. The message must be printed even if this second read fails.
    try:
        return message.queue.get(message.id).failures
    except rowq.RowqError as error:
        note(f"Cannot read the failures of {message.id}. {error}")
        return []


def _show_failures(failures: Sequence[rowq.FailedDelivery], whole: bool) -> None:
    """In brief, show the last error's first paragraph. In whole, show each distinct error once."""
    if failures and not whole:
        _lines(_headline(failures[-1]), whole, click.style("last error: ", fg="red"))
        return
    previous = None
    for failed_at, receive_count, kind, error, _ in failures:
        verb = "rejected" if kind is rowq.FailureType.REJECT else "failed"
        label = click.style(f"receive {receive_count} {verb} {from_now(failed_at)}: ", fg="red")
        _lines("the same error" if error == previous else error, whole, label)
        previous = error


def _lines(text: str, whole: bool, label: str = "") -> None:
    shown = text if whole else "\n".join(text[:BRIEF_CHARACTERS].split("\n")[:BRIEF_LINES])
    # Every line is indented, so that a body cannot imitate the heading of another message.
    lines = "\n  ".join(map(escaped, shown.split("\n")))
    cut = len(text) - len(shown)
    more = click.style(f" ... {pluralise(cut, 'more character')}", dim=True) if cut else ""
    click.echo(f"  {label}{lines}{more}")


def _indented(body: str) -> str:
    """Indent a JSON body without parsing it, so that no number or repeated key is lost."""
    with suppress(msgspec.DecodeError, RecursionError):
        tokens = _STRING_OR_BRACKET.findall(msgspec.json.format(body, indent=-1))
        depths = accumulate(_STEPS.get(token, 0) for token in tokens)
        if max(depths, default=0) <= MAX_INDENTED_DEPTH:
            return msgspec.json.format(body)
    return body
