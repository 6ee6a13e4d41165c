"""Running a pump in a terminal."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import click

from rowq.client import Queue
from rowq.client.signals import on_signal
from rowq.engine import SystemClock
from rowq.pump.batch import CALLS_AT_ONCE
from rowq.pump.interfaces import NotInvoked
from rowq.pump.pump import Pump
from rowq.pump.settings import Settings
from rowq_cli.consume.library_source import LibrarySource
from rowq_cli.consume.local_function import LocalFunction


def run(queue: Queue, handler: str, settings: Settings) -> None:
    logging.basicConfig(format="rowq: %(message)s")
    source = LibrarySource(queue)
    with closing(LocalFunction(handler, settings.timeout_s)) as function:
        try:
            function.warm()
        except NotInvoked as error:
            raise click.UsageError(str(error)) from None
        pump = Pump(source, function.call, settings, SystemClock())
        banner = f"Feeding {handler} from {queue.name}."
        asyncio.run(_until_signal(pump, settings.max_concurrency * CALLS_AT_ONCE, banner))


async def _until_signal(pump: Pump, threads: int, banner: str) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(threads))
    with on_signal(lambda: loop.call_soon_threadsafe(pump.stop)):
        click.echo(banner, err=True)
        await pump.run()
