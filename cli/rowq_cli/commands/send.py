"""`rowq send`"""

import sys
import uuid
from datetime import datetime
from functools import partial
from typing import IO, TYPE_CHECKING

import click

from rowq_cli.parameters import (
    PAIR,
    Pairs,
    from_line_option,
    parallel_option,
    queue_command,
)
from rowq_cli.terminal import Failure, is_interactive, note, pluralise, report
from rowq_cli.times import DURATION, MOMENT

if TYPE_CHECKING:
    import rowq


@queue_command
@click.argument("body", required=False)
@click.option("--file", type=click.File("rb"), help="Send each line of JSON as a message's body.")
@from_line_option
@parallel_option
@click.option("--payload", type=click.File("rb"), help="Send a file of up to 2 GiB as one message.")
@click.option(
    "-a", "--attribute", type=PAIR, multiple=True, help="A String attribute. Can be repeated."
)
@click.option("--delay", type=DURATION, help="Deliver it no sooner than this from now.")
@click.option("--at", type=MOMENT, help="Deliver it no sooner than then: 2030-01-31T09:00Z.")
@click.option("--group", metavar="ID", help="Its FIFO group, or on a standard queue its tenant.")
@click.option("--deduplication-id", metavar="ID", help="Drop it if this id has just been seen.")
@click.option("--priority", type=click.IntRange(0), metavar="N", help="Higher goes first.")
def send(
    queue: "rowq.Queue",
    body: str | None,
    file: IO[bytes] | None,
    from_line: int,
    parallel: int,
    payload: IO[bytes] | None,
    attribute: Pairs,
    delay: int | None,
    at: datetime | None,
    group: str | None,
    deduplication_id: str | None,
    priority: int | None,
    as_json: bool,
) -> None:
    """Send BODY, or standard input, or each line of a file."""
    from rowq.client.messages import Outgoing, SendOptions
    from rowq_cli.transfer import load_file, records

    if sum(source is not None for source in (body, file, payload)) > 1:
        raise click.UsageError("Give only one of BODY, --file and --payload.")
    if delay is not None and at:
        raise click.UsageError("Give --delay or --at, not both.")
    if not file and (from_line > 1 or parallel > 1):
        raise click.UsageError("--from-line and --parallel go with --file.")
    if file and deduplication_id is not None:
        raise click.UsageError("With one --deduplication-id, only the first line would arrive.")
    if queue.is_fifo and group is None:
        raise click.UsageError(f"{queue.name} is a FIFO queue, so give --group.")
    options = SendOptions(
        attributes=dict(attribute), delay=at or delay, group_id=group, priority=priority
    )
    if file:
        read = partial(records.bodies, like=Outgoing("", **options))
        total = load_file.load(queue, file, read, from_line=from_line, parallel=parallel)
        done = f"Sent {pluralise(total)} to {queue.name}."
        report(done, as_json, name=queue.name, messages=total)
        return
    generated_id = _generated_deduplication_id(queue) if deduplication_id is None else None
    options["deduplication_id"] = generated_id or deduplication_id
    if payload:
        sent = queue.send_payload(payload, **options)
    else:
        sent = queue.send(standard_input() if body in (None, "-") else body or "", **options)
    # A generated id repeats only if this command retried, and then the message did arrive.
    duplicate = sent.duplicate and generated_id is None
    if duplicate:
        note(f"Not sent: {queue.name} dropped it as a duplicate of the message {sent.id}.")
    if sent.replaced:
        note(f"It replaced the message {sent.replaced}.")
    report(sent.id, as_json, **sent._asdict() | {"duplicate": duplicate})


def _generated_deduplication_id(queue: "rowq.Queue") -> str | None:
    """Generate a deduplication id if the queue is FIFO and does not deduplicate by content."""
    if not queue.is_fifo or "true" in queue.attributes("ContentBasedDeduplication").values():
        return None
    return uuid.uuid4().hex


def standard_input() -> str:
    from rowq.engine import MAX_MESSAGE_BYTES

    if is_interactive():
        note("Type the message, then Ctrl-D.")
    data = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
    if len(data) > MAX_MESSAGE_BYTES:
        raise Failure(f"A body has at most {MAX_MESSAGE_BYTES:,} bytes. For more, use --payload.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure("Standard input is not UTF-8. For other bytes, use --payload.") from None
    if not text:
        raise click.UsageError("Give a BODY: standard input is empty.")
    return text
