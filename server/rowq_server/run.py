"""Starting the server, running its background jobs, and stopping it cleanly."""

import asyncio
import gc
import logging
import os
import resource
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from random import Random
from typing import NamedTuple

import click
import uvloop

from rowq.access import (
    EVERYTHING,
    AccessKey,
    Authenticator,
    KeyAuthenticator,
    LoopbackAuthenticator,
    Registry,
    TrustedNetworkAuthenticator,
    is_loopback,
)
from rowq.engine import Clock, Engine
from rowq.jobs import Host, background_jobs, run_periodically
from rowq.jobs.catalog import CRON_OVERLAP_MS
from rowq.protocol import Service
from rowq.pump.consumers import Consumers
from rowq.pump.webhooks.run import WebhookPumps
from rowq.store import StoreError
from rowq.webhooks import AddressPolicy, Webhooks
from rowq.webhooks.addresses import LOOPBACK
from rowq_server.app import App
from rowq_server.backends import Backend, check_readable
from rowq_server.banner import banner
from rowq_server.http import MAX_CONNECTIONS, Handler, HttpServer, endpoint_of, listen
from rowq_server.monitoring import Monitor
from rowq_server.move_runner import MoveRunner
from rowq_server.webhook_runner import WatchedStore, WebhookRunner

# The garbage collector looks for cycles once this many more objects have been made than freed.
GC_THRESHOLD = 10_000


class Options(NamedTuple):
    open_backend: Callable[[], Backend]
    # This runs before the first request is served.
    create_queues: Callable[[Engine, Backend, Webhooks], Awaitable[None]]
    # This is given the server's endpoint, and whether the server requires a key.
    make_console: Callable[[str, bool], Handler]
    cooldowns: bool = True
    tls: ssl.SSLContext | None = None
    # Whether to accept any credentials from other machines too.
    trust_network: bool = False
    webhook_allow: Sequence[str] = ()


def run(host: str, port: int, options: Options) -> None:
    key = _admin_key()
    if key is not None and options.trust_network:
        raise click.ClickException(
            "--trust-network accepts any credentials, but ROWQ_ADMIN_KEY requires a key. "
            "Remove one of them."
        )
    if key is None and not (is_loopback(host) or options.trust_network):
        raise click.ClickException(
            f"Other machines could reach {host!r}. Set ROWQ_ADMIN_KEY=id:secret to listen there. "
            "For development on a private network, add --trust-network instead."
        )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with listen(host, port) as listener:
        try:
            uvloop.run(_open_and_serve(listener, key, options))
        except StoreError as error:
            raise click.ClickException(str(error)) from None


async def _open_and_serve(listener: socket.socket, key: AccessKey | None, options: Options) -> None:
    backend = options.open_backend()
    try:
        await check_readable(backend)
        await _serve(listener, backend, key, options)
    finally:
        await backend.store.close()
        if backend.payload_folder:
            backend.payload_folder.close()


async def _serve(
    listener: socket.socket, backend: Backend, key: AccessKey | None, options: Options
) -> None:
    store = WatchedStore(backend.store)
    engine = Engine(
        store.as_store, stream_counts=backend.stream_counts, cooldowns=options.cooldowns
    )
    # If whoever can set a URL is on this machine, they can reach its ports anyway.
    may_use_loopback = key is None and not (options.trust_network or backend.stream_counts)
    policy = AddressPolicy([*options.webhook_allow, *(LOOPBACK if may_use_loopback else ())])
    webhooks = Webhooks(engine, backend.read_root, policy, Consumers(engine, Random()))
    await options.create_queues(engine, backend, webhooks)
    registry = Registry(engine, backend.read_root)
    moves = MoveRunner(engine)
    service = Service(
        engine,
        authenticator_for(key, registry, engine.clock, trust_network=options.trust_network),
        account=backend.account,
        region=backend.region,
        # A sidecar gives a queue the ARN that the stack's own endpoint gives it.
        fixed_region=backend.stream_counts,
        registry=registry,
        check_kms_key=backend.check_kms_key,
        run_move=moves.run,
        payloads=backend.payloads,
        webhooks=webhooks,
        check_room=backend.check_room,
    )
    has_key, tls, folder = key is not None, options.tls is not None, backend.payload_folder
    ready = banner(
        listener, storage=backend.description, region=backend.region, has_key=has_key, tls=tls
    )
    monitor = Monitor(engine, has_key=has_key, token=os.environ.get("ROWQ_METRICS_TOKEN"))
    # The console calls the server as a client, and could not verify a self-signed certificate.
    console = None if tls else options.make_console(endpoint_of(listener, tls=False), has_key)
    pumps = WebhookPumps(engine, webhooks, backend.payloads, origin=endpoint_of(listener, tls=tls))
    pump_runner = WebhookRunner(engine, pumps, monitor.traffic_of)
    if not backend.stream_counts:
        await pump_runner.watch(store)

    def stop_waiting() -> None:
        pumps.stop()
        engine.stop_waiting()

    server = HttpServer(
        App(service, folder, console, monitor),
        on_start=lambda: click.echo(ready),
        on_stop=stop_waiting,
        max_connections=_raise_open_file_limit(),
        tls=options.tls,
    )
    stopping = asyncio.Event()
    host = Host(
        moves.watch,
        backend.payloads,
        monitor.run_maintenance,
        folder.run_maintenance if folder else None,
        start_pumps=pump_runner.start_for_all,
        cron_wait_ms=CRON_OVERLAP_MS,
    )
    # On a stack's tables, the stack's tick function runs the jobs that maintain the queues.
    jobs = [
        job
        for job in background_jobs(engine, host)
        if job.is_per_process or not backend.stream_counts
    ]
    running_jobs = asyncio.create_task(run_periodically(engine, jobs, stopping))
    try:
        # Collect less often: loaded modules never become garbage, and requests make little.
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)
        await server.serve([listener])
    finally:
        stopping.set()
        await running_jobs
        await moves.stop()
        await pump_runner.stop()


def _raise_open_file_limit() -> int:
    """Raise the limit on open files, often 256 or 1,024. Return how many connections fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    # The rest are for the store, for payloads, and for connections that are being rejected.
    return min(MAX_CONNECTIONS, files * 3 // 4)


def _admin_key() -> AccessKey | None:
    # An empty value is an error, because it usually means that a script lost the key.
    if (setting := os.environ.get("ROWQ_ADMIN_KEY")) is None:
        return None
    key_id, _, secret = setting.partition(":")
    try:
        return AccessKey(key_id, secret, EVERYTHING)
    except ValueError as error:
        raise click.ClickException(f"ROWQ_ADMIN_KEY must be id:secret, where {error}.") from None


def authenticator_for(
    key: AccessKey | None, registry: Registry, clock: Clock, *, trust_network: bool = False
) -> Authenticator:
    if key is None:
        return TrustedNetworkAuthenticator() if trust_network else LoopbackAuthenticator()

    async def find_key(key_id: str) -> AccessKey | None:
        return key if key_id == key.id else await registry.keys.find(key_id)

    return KeyAuthenticator(find_key, clock)
