"""`rowq check`"""

import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from rowq_cli.connection import as_exit, connected
from rowq_cli.parameters import json_option
from rowq_cli.terminal import Failure, counted, note, plain, say, say_json

if TYPE_CHECKING:
    import rowq
    from rowq_cli.check.running import Result
    from rowq_cli.check.trial import Trial

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


@click.command()
@click.argument("names", metavar="[CHECK]...", nargs=-1)
@json_option
@connected
def check(client: "rowq.Client", names: tuple[str, ...], as_json: bool) -> None:
    """Try a service from outside: each endpoint and each feature.

    It works on scratch queues named rowq-check-*, and removes them. Name checks to run only those.
    """
    from rowq_cli.check import running

    if unknown := set(names) - set(running.NAMES):
        known = ", ".join(running.NAMES)
        raise click.UsageError(f"There is no check {min(unknown)!r}. There are: {known}.")
    trial = _trial(client)
    note(f"Checking {trial.transport.url}")
    results: list[Result] = []

    def record(result: "Result") -> None:
        results.append(result)
        if not as_json:
            _show(result)

    with _termination_as_interrupt():
        try:
            for result in running.run(trial, names):
                record(result)
        finally:
            record(running.clear(trial))
    counts = dict.fromkeys(_COLOURS, 0) | Counter(each.status for each in results)
    if as_json:
        facts = {"endpoint": trial.transport.url, **counts, "latencies_ms": trial.latencies_ms}
        say_json(facts | {"checks": [_facts(each) for each in results]})
    else:
        say(", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    if failed := [each for each in results if each.status == "failed"]:
        text = f"{counted(len(failed), 'check')} failed: {', '.join(each.name for each in failed)}."
        # Only if the service could not be tried at all does the status say why.
        error = failed[0].error if failed[0] in results[: len(running.FIRST)] else None
        raise as_exit(error, text) if error else Failure(text)


def _trial(client: "rowq.Client") -> "Trial":
    import boto3

    import rowq
    from rowq.client.connection import destination
    from rowq_cli.check.trial import Trial

    given = click.get_current_context().params
    _, stack = destination(given["endpoint_url"], given["stack"])
    if stack is None:
        return Trial(client)
    profile, region = given["profile"], given["region"]
    return Trial(
        client,
        partial(rowq.connect, stack=stack, profile=profile, region=region),
        partial(boto3.Session, profile_name=profile, region_name=region),
    )


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """A pipeline that is cancelled sends SIGTERM, and its scratch queues should go as well."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _show(result: "Result") -> None:
    status = click.style(f"{result.status:7}", fg=_COLOURS[result.status])
    taken = "" if result.ms is None else f"{result.ms:,} ms"
    click.echo(f"{status}  {result.name:15}  {taken:>9}  {plain(result.detail)}")
    if result.cause:
        say(f"{'':9}Likely cause: {result.cause}")


def _facts(result: "Result") -> dict[str, object]:
    return {name: getattr(result, name) for name in ("name", "status", "ms", "detail", "cause")}


COMMANDS = [check]
