"""The local server on disk: start-up, long polls, a backlog of a million, and reuse of space."""

import asyncio
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple
from urllib.request import urlopen

import psutil
import uvloop

from benchmarks import sqs_load
from benchmarks.figures import Figure
from benchmarks.servers import ROUNDS, RUN_S, SERVE, data_folder
from benchmarks.sqs_load import BATCHES, Connection, Load, connected, messages_per_second, new_queue
from tests.rig import loopback

WAITING = 1_000_000
IDLE_POLLS = 1_000
POLL_S = 20
WAKE_UPS = 1_000
FILLS, FILL_MESSAGES = 3, 100_000


class Server(NamedTuple):
    port: int
    folder: Path
    # The server and its child process, which syncs the database.
    processes: list[psutil.Process]

    def cpu_s(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self.processes)

    def memory_mb(self) -> float:
        return sum(each.memory_info().rss for each in self.processes) / 1e6

    def folder_mb(self) -> float:
        return sum(each.stat().st_size for each in self.folder.iterdir()) / 1e6


@contextmanager
def _server() -> Iterator[Server]:
    port = loopback.free_port()
    with (
        data_folder() as folder,
        loopback.serving([*SERVE, "--port", str(port), "--data", folder], port) as started,
    ):
        uvloop.run(new_queue(port))  # It listens before it has opened its folder.
        process = psutil.Process(started.pid)
        yield Server(port, Path(folder), [process, *process.children()])


def _start_up_ms() -> float:
    """From the command to its first response."""
    port = loopback.free_port()
    with data_folder() as folder:
        command = [*SERVE, "--port", str(port), "--data", folder]
        started_s = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()  # The banner means that the server is ready.
                urlopen(f"http://{loopback.HOST}:{port}/health").close()
                return 1000 * (time.perf_counter() - started_s)
            finally:
                process.terminate()
                process.communicate()


async def _idle_percent_of_a_core(server: Server) -> float:
    """Measure for one poll's length, so that each poll ends and is made again once."""
    url = await new_queue(server.port)

    async def poll(connection: Connection) -> None:
        while True:
            await connection.call("ReceiveMessage", QueueUrl=url, WaitTimeSeconds=POLL_S)

    async with connected(server.port, IDLE_POLLS) as connections:
        polls = asyncio.gather(*map(poll, connections))
        await asyncio.sleep(POLL_S / 10)
        before_s = server.cpu_s()
        await asyncio.sleep(POLL_S)
        spent_s = server.cpu_s() - before_s
        polls.cancel()
        with suppress(asyncio.CancelledError):
            await polls  # This raises if a poll has failed.
    return 100 * spent_s / POLL_S


async def _wake_up_times_ms(server: Server) -> list[float]:
    """From the start of a send until a poll that was waiting has its response."""
    url, bodies, times_ms = await new_queue(server.port), sqs_load.batch_of(1), []
    async with connected(server.port, 2) as (sender, receiver):
        for _ in range(WAKE_UPS):
            poll = asyncio.create_task(
                receiver.call("ReceiveMessage", QueueUrl=url, WaitTimeSeconds=POLL_S)
            )
            await asyncio.sleep(0.005)
            started_s = time.perf_counter()
            sending = asyncio.create_task(sqs_load.send(sender, url, bodies))
            (message,) = (await poll)["Messages"]
            times_ms.append(1000 * (time.perf_counter() - started_s))
            await sending
            await sender.call("DeleteMessage", QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    return times_ms


async def _fill(server: Server, url: str, messages: int, batch: int) -> None:
    bodies, turns = sqs_load.batch_of(batch), iter(range(messages // batch))

    async def work(connection: Connection) -> None:
        for _ in turns:
            await sqs_load.send(connection, url, bodies)

    async with connected(server.port, 64) as connections:
        await asyncio.gather(*map(work, connections))


async def _sizes_when_full_mb(server: Server) -> list[float]:
    url, sizes_mb = await new_queue(server.port), []

    async def drain(connection: Connection) -> None:
        while await sqs_load.consume(connection, url, 10):
            pass

    for _ in range(FILLS):
        await _fill(server, url, FILL_MESSAGES, 10)
        sizes_mb.append(server.folder_mb())
        async with connected(server.port) as connections:
            await asyncio.gather(*map(drain, connections))
    return sizes_mb


def _with_a_backlog(label: str, batch: int) -> Iterator[Figure]:
    def rate(server: Server, url: str | None = None) -> float:
        return uvloop.run(messages_per_second(server.port, Load(batch), duration_s=RUN_S, url=url))

    with _server() as full, _server() as empty:
        url = uvloop.run(new_queue(full.port))
        uvloop.run(_fill(full, url, WAITING, batch))
        filled_mb = full.memory_mb()
        rate(empty)  # to warm up
        ratios = [rate(full, url) / rate(empty) for _ in range(ROUNDS)]
        name, note = f"a million waiting, {label}", f"and {full.folder_mb():.0f} MB on disk"
        yield Figure.median_of(f"{name}: rate / empty", ratios, at_least=0.8)
        yield Figure(f"{name}: MB", max(filled_mb, full.memory_mb()), at_most=200, note=note)


def run() -> Iterator[Figure]:
    files, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, 2 * IDLE_POLLS), most_files))
    yield Figure.median_of("start-up, ms", [_start_up_ms() for _ in range(ROUNDS)], at_most=500)
    with _server() as server:
        times_ms = uvloop.run(_wake_up_times_ms(server))
        slowest_ms, note = quantiles(times_ms, n=100)[-1], f"median {median(times_ms):.2f}"
        yield Figure("send to waiting poll, 99th percentile, ms", slowest_ms, at_most=10, note=note)
        percent = uvloop.run(_idle_percent_of_a_core(server))
        yield Figure(f"{IDLE_POLLS:,} idle long polls, % of a core", percent, at_most=2)
    with _server() as server:
        first_mb, *_, last_mb = uvloop.run(_sizes_when_full_mb(server))
        name, note = f"folder at fill {FILLS} / at the first", f"{last_mb:.1f} MB"
        yield Figure(name, last_mb / first_mb, at_most=1.1, note=note)
    for label, batch in BATCHES.items():
        yield from _with_a_backlog(label, batch)
