"""`rowq worker`"""

import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from rowq_cli.connection import connect_arguments, errors_as_exits, with_connection_options
from rowq_cli.parameters import QUEUE
from rowq_cli.terminal import Exit, Failure, note
from rowq_cli.times import DURATION

Arguments = dict[str, Any]

_STOPPING = b"Stopping when the running calls have finished. A second signal stops at once.\n"


@click.command()
@click.argument("handler", metavar="MODULE:FUNCTION")
@click.argument("queues", metavar="QUEUE[=WEIGHT]...", type=QUEUE, nargs=-1, required=True)
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="The most messages in progress, each on a thread or in a task.",
)
@click.option(
    "--lease",
    type=DURATION,
    default="60s",
    show_default=True,
    help="The longest that a message stays hidden after the worker dies.",
)
@click.option(
    "--retry-delay",
    type=DURATION,
    help="How long a failed message waits.  [default: its queue's visibility timeout]",
)
@click.option("--wait", type=DURATION, help="Always make long polls, of this length.")
@click.option("--direct", is_flag=True, help="Use the tables directly, as transactions need.")
@with_connection_options
def worker(
    connection: Arguments, handler: str, queues: tuple[str, ...], direct: bool, **options: Any
) -> None:
    """Run a plain or async function on each message of the queues.

    MODULE is imported from the current folder. Ctrl-C or SIGTERM lets the running calls finish.
    """
    weights = dict(map(_weighted, queues))
    function = _load(handler)
    # This does nothing if the module has set up logging itself.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    with errors_as_exits():
        arguments = connect_arguments(connection, direct=direct)
        banner = f"Running {handler} on {', '.join(weights)}."
        run = _run_async if _is_async(function) else _run_plain
        run(function, weights, arguments, options, banner)


def _run_plain(
    function: Callable[..., Any],
    weights: dict[str, float],
    arguments: Arguments,
    options: Arguments,
    banner: str,
) -> None:
    import rowq

    with rowq.connect(**arguments) as client:
        queues = {client.queue(name): weight for name, weight in weights.items()}
        worker = rowq.Worker(function, queues, **options)
        with _announced(banner, worker.stop):
            worker.run()


def _run_async(
    function: Callable[..., Any],
    weights: dict[str, float],
    arguments: Arguments,
    options: Arguments,
    banner: str,
) -> None:
    import asyncio

    try:
        from rowq import aio
    except ModuleNotFoundError as error:
        text = f"An async function needs {error.name}: pip install 'rowq[aio]'"
        raise Failure(text, Exit.USAGE) from None

    async def run() -> None:
        async with aio.connect(**arguments) as client:
            queues = {client.queue(name): weight for name, weight in weights.items()}
            worker = aio.Worker(function, queues, **options)
            with _announced(banner, worker.stop):
                await worker.run()

    asyncio.run(run())


@contextmanager
def _announced(banner: str, stop: Callable[[], None]) -> Iterator[None]:
    """Say that the worker has started, and later that it is stopping, which can take a while."""
    from rowq.client.signals import on_signal

    def stop_and_say_so() -> None:
        stop()
        # The signal may have interrupted a write to `sys.stderr`, which is not reentrant.
        with suppress(OSError):
            os.write(sys.stderr.fileno(), _STOPPING)

    with on_signal(stop_and_say_so):
        note(banner)
        yield


def _weighted(queue: str) -> tuple[str, float]:
    name, has_weight, weight = queue.partition("=")
    try:
        return name, float(weight) if has_weight else 1
    except ValueError:
        raise click.UsageError(f"The weight in {queue} must be a number, as in {name}=5.") from None


def _load(handler: str) -> Callable[..., Any]:
    """Any other error of the module keeps its traceback, which its author will need."""
    sys.path.insert(0, str(Path.cwd()))
    module, _, name = handler.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), *name.split(".")]):
        raise click.UsageError(f"{handler} is not MODULE:FUNCTION, such as app:handle.")
    try:
        function: Callable[..., Any] = resolve_name(handler)
    except (ModuleNotFoundError, AttributeError) as error:
        raise click.UsageError(f"Cannot load {handler}: {error}") from None
    if not callable(function):
        raise click.UsageError(f"{handler} is not a function.")
    return function


def _is_async(function: Callable[..., Any]) -> bool:
    """This sees through decorators, and into objects that can be called."""
    candidates = (function, inspect.unwrap(function), type(function).__call__)
    return any(map(inspect.iscoroutinefunction, candidates))
