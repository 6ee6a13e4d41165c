"""`rowq webhook`"""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from rowq_cli.parameters import Pairs, queue_command
from rowq_cli.terminal import Failure, note, print_json, print_line, report, show_table
from rowq_cli.times import duration, format_duration, from_now
from rowq_cli.webhook_values import secret_text

if TYPE_CHECKING:
    import rowq


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise ValueError("A header is written as 'Name: value'.")
    return name, secret_text(value.strip())


_secret_option = click.option(
    "--secret",
    type=secret_text,
    metavar="env:NAME",
    help="Sign with this secret, instead of a random one.",
)


@click.group()
def webhook() -> None:
    """Post a queue's messages to a URL."""


@webhook.add_command
@queue_command
@click.argument("url", type=secret_text)
@click.option(
    "--timeout", type=duration, metavar="DURATION", help="For each request.  [default: 30s]"
)
@click.option(
    "--max-concurrency", type=int, metavar="N", help="The most requests at once.  [default: 10]"
)
@click.option(
    "-H",
    "--header",
    "headers",
    type=_header,
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Add this to each request. It can be repeated.",
)
@_secret_option
def put(
    queue: "rowq.Queue",
    url: str,
    timeout: int | None,
    max_concurrency: int | None,
    headers: Pairs,
    secret: str | None,
    as_json: bool,
) -> None:
    """Create or replace a queue's webhook, and print a new webhook's signing secret.

    The URL, a header's value or the secret can be env:NAME, to read an environment variable.
    """
    in_use = queue.put_webhook(
        url, timeout=timeout, max_concurrency=max_concurrency, headers=dict(headers), secret=secret
    )
    _report_secret(queue, None if secret else in_use, as_json)


@webhook.add_command
@queue_command
def show(queue: "rowq.Queue", as_json: bool) -> None:
    """Show a queue's webhook, and how delivery is going."""
    if (found := queue.webhook()) is None:
        raise Failure(f"The queue {queue.name} has no webhook.")
    facts = found._asdict()
    if as_json:
        print_json({name: _in_json(value) for name, value in facts.items()})
    else:
        rows = [[name.replace("_", " "), _in_text(value)] for name, value in facts.items() if value]
        show_table(["WEBHOOK", queue.name], rows)


@webhook.add_command
@queue_command
@click.option(
    "--overlap",
    type=duration,
    metavar="DURATION",
    help="How long the old secret also signs. 0 revokes it now.  [default: 1d]",
)
@_secret_option
def rotate(queue: "rowq.Queue", overlap: int | None, secret: str | None, as_json: bool) -> None:
    """Give a webhook a new signing secret, and print it."""
    in_use = queue.rotate_webhook_secret(overlap=overlap, secret=secret)
    _report_secret(queue, None if secret else in_use, as_json)


@webhook.add_command
@queue_command
def delete(queue: "rowq.Queue", as_json: bool) -> None:
    """Stop posting a queue's messages. They stay in the queue."""
    queue.delete_webhook()
    report(f"{queue.name} has no webhook now.", as_json, queue=queue.name)


def _report_secret(queue: "rowq.Queue", secret: str | None, as_json: bool) -> None:
    """A secret that the user gave is not printed, as this may be a deployment's log."""
    if as_json:
        print_json({"queue": queue.name, "secret": secret})
    elif secret:
        note(f"The webhook of {queue.name} signs its requests with this secret:")
        print_line(secret)
    else:
        note(f"The webhook of {queue.name} signs its requests with the secret that you have.")


def _in_json(value: object) -> object:
    if isinstance(value, timedelta):
        return int(value.total_seconds())
    return value.isoformat() if isinstance(value, datetime) else value


def _in_text(value: object) -> str:
    match value:
        case datetime():
            return from_now(value)
        case timedelta():
            return format_duration(value.total_seconds())
        case tuple():
            return ", ".join(value)
    return str(value)
