"""The server's life, from its checks at the start to a clean stop."""

import asyncio
import gc
import logging
import os
import resource
import socket
from collections.abc import Awaitable, Callable

import click
import uvloop

from rowq.access import (
    EVERYTHING,
    AccessKey,
    Authenticator,
    KeyAuthenticator,
    LoopbackAuthenticator,
    Registry,
    is_loopback,
)
from rowq.engine import Clock, Engine
from rowq.jobs import Host, background_jobs, run_periodically
from rowq.protocol import Service
from rowq.store import StoreError
from rowq_server.app import App
from rowq_server.backends import Backend, check_readable
from rowq_server.crowd import MAX_CONNECTIONS
from rowq_server.exchange import Application
from rowq_server.greeting import endpoint_of, greeting
from rowq_server.http_server import HttpServer, listen
from rowq_server.monitoring import Monitor
from rowq_server.moves import MoveRunner
from rowq_server.payload_folder import PayloadFolder

# The garbage collector looks for cycles once this many more objects have been made than freed.
YOUNG_OBJECTS = 10_000


def run(
    host: str,
    port: int,
    open_backend: Callable[[], Backend],
    *,
    prepare: Callable[[Engine, Backend], Awaitable[None]],
    make_console: Callable[[str, bool], Application],
    cooldowns: bool = True,
) -> None:
    key = _admin_key()
    if key is None and not is_loopback(host):
        raise click.ClickException(
            f"Other machines could reach {host!r}. Set ROWQ_ADMIN_KEY=id:secret to listen there."
        )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with listen(host, port) as listener:
        try:
            uvloop.run(
                _serve(
                    listener,
                    open_backend,
                    key,
                    prepare=prepare,
                    make_console=make_console,
                    cooldowns=cooldowns,
                )
            )
        except StoreError as error:
            raise click.ClickException(str(error)) from None


async def _serve(
    listener: socket.socket,
    open_backend: Callable[[], Backend],
    key: AccessKey | None,
    *,
    prepare: Callable[[Engine, Backend], Awaitable[None]],
    make_console: Callable[[str, bool], Application],
    cooldowns: bool,
) -> None:
    backend = open_backend()
    folder = backend.payloads if isinstance(backend.payloads, PayloadFolder) else None
    try:
        await check_readable(backend)
        engine = Engine(backend.store, stream_counts=backend.stream_counts, cooldowns=cooldowns)
        await prepare(engine, backend)
        registry = Registry(engine, backend.read_root)
        moves = MoveRunner(engine)
        service = Service(
            engine,
            authenticator_for(key, registry, engine.clock),
            account=backend.account,
            region=backend.region,
            # A sidecar gives a queue the ARN that the stack's own endpoint gives it.
            fixed_region=backend.stream_counts,
            registry=registry,
            check_kms_key=backend.check_kms_key,
            run_move=moves.run,
            payloads=backend.payloads,
            check_room=backend.check_room,
        )
        hello = greeting(listener, storage=backend.place, region=backend.region, has_key=bool(key))
        monitor = Monitor(engine, has_key=bool(key), token=os.environ.get("ROWQ_METRICS_TOKEN"))
        app = App(service, folder, make_console(endpoint_of(listener), bool(key)), monitor)
        server = HttpServer(
            app,
            on_start=lambda: click.echo(hello),
            on_stop=engine.stop_waiting,
            max_connections=_make_room_for_connections(),
        )
        stopping = asyncio.Event()
        host = Host(
            moves.watch, backend.payloads, monitor.upkeep, folder.upkeep if folder else None
        )
        # A stack's own tick looks after its queues.
        jobs = [
            job
            for job in background_jobs(engine, host)
            if job.is_per_process or not backend.stream_counts
        ]
        running_jobs = asyncio.create_task(run_periodically(engine, jobs, stopping))
        try:
            _calm_garbage_collector()
            await server.serve_until_signalled(listener)
        finally:
            stopping.set()
            await running_jobs
            await moves.stop()
    finally:
        await backend.store.close()
        if folder:
            folder.close()


def _calm_garbage_collector() -> None:
    """What is loaded by now stays, and the objects of requests under way will go by themselves."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


def _make_room_for_connections() -> int:
    """Raise the limit on open files, often 256 or 1,024. Returns how many connections fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    # The rest are for the store, for payloads, and for connections that are being refused.
    return min(MAX_CONNECTIONS, files * 3 // 4)


def _admin_key() -> AccessKey | None:
    # Set but empty is a key that went missing on the way, not a wish to run without one.
    if (setting := os.environ.get("ROWQ_ADMIN_KEY")) is None:
        return None
    key_id, _, secret = setting.partition(":")
    try:
        return AccessKey(key_id, secret, EVERYTHING)
    except ValueError as error:
        raise click.ClickException(f"ROWQ_ADMIN_KEY must be id:secret, where {error}.") from None


def authenticator_for(key: AccessKey | None, registry: Registry, clock: Clock) -> Authenticator:
    if key is None:
        return LoopbackAuthenticator()

    async def find_key(key_id: str) -> AccessKey | None:
        return key if key_id == key.id else await registry.keys.find(key_id)

    return KeyAuthenticator(find_key, clock)
