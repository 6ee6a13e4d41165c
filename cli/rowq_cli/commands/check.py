"""`rowq check`"""

import signal
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

import click

from rowq_cli.connection import as_exit
from rowq_cli.parameters import service_command
from rowq_cli.terminal import Failure, escaped, note, pluralise, print_json, print_line

if TYPE_CHECKING:
    import rowq
    from rowq_cli.check.context import CheckContext
    from rowq_cli.check.runner import Result

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


@service_command
@click.argument("names", metavar="[CHECK]...", nargs=-1)
def check(client: "rowq.Client", names: tuple[str, ...], as_json: bool) -> None:
    """Test the endpoints and main features of a service, as a client.

    It creates temporary queues named rowq-check-*, and deletes them. Name checks to run only those.
    """
    from rowq_cli.check import runner

    if unknown := set(names) - set(runner.NAMES):
        known = ", ".join(runner.NAMES)
        raise click.UsageError(f"There is no check {min(unknown)!r}. There are: {known}.")
    context = _check_context(client)
    note(f"Checking {context.transport.url}")
    results: list[Result] = []

    def record(result: "Result") -> None:
        results.append(result)
        if not as_json:
            _show(result)

    # SIGTERM is treated as Ctrl-C, so that a cancelled CI job still deletes its temporary queues.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))
    try:
        for result in runner.run(context, names):
            record(result)
    finally:
        record(runner.clean_up(context))
    counts = dict.fromkeys(_COLOURS, 0) | Counter(each.status for each in results)
    if as_json:
        facts = {"endpoint": context.transport.url, **counts, "latencies_ms": context.latencies_ms}
        print_json(facts | {"checks": [_facts(each) for each in results]})
    else:
        print_line(", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    if failed := [each for each in results if each.status == "failed"]:
        listed = ", ".join(each.name for each in failed)
        text = f"{pluralise(len(failed), 'check')} failed: {listed}."
        # The exit status names the cause only if one of the prerequisite checks failed.
        error = failed[0].error if failed[0] in results[: len(runner.PREREQUISITES)] else None
        raise as_exit(error, text) if error else Failure(text)


def _check_context(client: "rowq.Client") -> "CheckContext":
    import boto3

    import rowq
    from rowq.client.connection import destination
    from rowq.store.resources import stack_outputs
    from rowq_cli.check.context import CheckContext

    given = click.get_current_context().params
    _, stack = destination(given["endpoint_url"], given["stack"])
    if stack is None:
        return CheckContext(client)
    profile, region = given["profile"], given["region"]
    return CheckContext(
        client,
        partial(rowq.connect, stack=stack, profile=profile, region=region),
        partial(boto3.Session, profile_name=profile, region_name=region),
        partial(stack_outputs, stack),
    )


def _show(result: "Result") -> None:
    status = click.style(f"{result.status:7}", fg=_COLOURS[result.status])
    taken = "" if result.ms is None else f"{result.ms:,} ms"
    click.echo(f"{status}  {result.name:15}  {taken:>9}  {escaped(result.detail)}")
    if result.cause:
        print_line(f"{'':9}Likely cause: {result.cause}")


def _facts(result: "Result") -> dict[str, object]:
    return {name: getattr(result, name) for name in ("name", "status", "ms", "detail", "cause")}
