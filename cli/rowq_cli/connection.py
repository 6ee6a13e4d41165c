"""The connection options, client and error handling of every command that calls a service."""

import functools
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from rowq_cli.terminal import Exit, Failure

if TYPE_CHECKING:
    import rowq

# The keys are class names, because importing the classes would load boto3.
_EXITS = {
    "ConfigurationError": Exit.USAGE,
    "QueueNotFound": Exit.NOT_FOUND,
    "TopicNotFound": Exit.NOT_FOUND,
    "MessageNotFound": Exit.NOT_FOUND,
    "AccessDenied": Exit.DENIED,
    "Unavailable": Exit.UNAVAILABLE,
}
_NAMES = ("endpoint_url", "stack", "as_role", "profile", "region")

profile_option = click.option("--profile", metavar="NAME", help="The AWS profile.")
region_option = click.option("--region", metavar="NAME", help="The AWS region.")
_OPTIONS = [
    click.option(
        "--endpoint-url",
        metavar="URL",
        help="The service to call, with the key in ROWQ_KEY=id:secret if it needs one.  "
        "[default: the local server]",
    ),
    click.option(
        "--stack",
        metavar="NAME",
        help="Call a deployed stack, with ROWQ_KEY or else with the stack's admin key.",
    ),
    click.option("--role", "as_role", is_flag=True, help="Call as your AWS identity, with no key."),
    profile_option,
    region_option,
]


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that choose a service, and a client as its first argument.

    @click.command()
    @click.argument("queue")
    @connected
    def purge(client: "rowq.Client", queue: str) -> None: ...
    """

    @functools.wraps(command)
    def run(options: Mapping[str, Any], /, **arguments: Any) -> None:
        with errors_as_exits(), connect(options) as client:
            command(client, **arguments)

    return with_connection_options(run)


def with_connection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that choose a service, and their values as its first argument."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in _NAMES}
        command(options, **arguments)

    decorated: Callable[..., None] = run
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def connect(options: Mapping[str, Any]) -> "rowq.Client":
    import rowq

    return rowq.connect(**connect_arguments(options))


def connect_arguments(options: Mapping[str, Any], *, direct: bool = False) -> dict[str, Any]:
    from rowq.client.connection import destination

    endpoint_url, stack, as_role, profile, region = map(options.get, _NAMES)
    on_stack = destination(endpoint_url, stack)[1] is not None
    return {
        "endpoint_url": endpoint_url,
        "stack": stack,
        "role": bool(as_role),
        "admin": on_stack and not (as_role or direct) and "ROWQ_KEY" not in os.environ,
        "direct": direct,
        "profile": profile,
        "region": region,
    }


def connection_options(*, for_any_shell: bool = False) -> str:
    """Return the connection options in use, to append to a command suggested to the user.

    With `for_any_shell`, they name the service even if the environment chose it.
    """
    context = click.get_current_context()
    values = dict(context.params)
    if for_any_shell:
        from rowq.client.connection import destination

        endpoint_url, stack = destination(values["endpoint_url"], values["stack"])
        values |= {"stack": stack} if stack else {"endpoint_url": endpoint_url}
    words: list[str] = []
    for option in context.command.params:
        if option.name in _NAMES and (value := values[option.name]):
            words += [option.opts[0]] if value is True else [option.opts[0], value]
    return f" {shlex.join(words)}" if words else ""


@contextmanager
def errors_as_exits() -> Iterator[None]:
    import rowq

    try:
        yield
    except rowq.RowqError as error:
        raise as_exit(error) from None
    except (KeyboardInterrupt, click.Abort):  # Click raises Abort for Ctrl-C at a prompt.
        raise Failure("Interrupted.", Exit.INTERRUPTED) from None


def cause_of(error: "rowq.RowqError") -> "rowq.RowqError":
    import rowq

    return error.failures[0].error if isinstance(error, rowq.BatchError) else error


def as_exit(error: "rowq.RowqError", text: str | None = None) -> Failure:
    return Failure(text or str(error), _EXITS.get(type(cause_of(error)).__name__, Exit.FAILED))
