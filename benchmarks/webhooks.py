"""One local server on disk, posting to an endpoint on loopback."""

import asyncio
import time
from collections.abc import Iterator

import psutil
import uvloop

import rowq
from benchmarks.figures import Figure
from benchmarks.servers import SERVE, data_folder
from benchmarks.sqs_load import batch_of, connected, new_queue, send
from tests.rig import loopback

CONCURRENCY = 200
SLOW_S = 2
WARM_UP_S, RUN_S = 6, 20
FAST_MESSAGES = 10_000


class Endpoint:
    """It holds each request for `takes_s`, and records when."""

    def __init__(self, takes_s: float) -> None:
        self.takes_s = takes_s
        self.periods: list[tuple[float, float]] = []
        self.connections = self.running = self.most_running = 0

    def mean_running(self, start_s: float, end_s: float) -> float:
        held = (min(end, end_s) - max(start, start_s) for start, end in self.periods)
        return sum(each for each in held if each > 0) / (end_s - start_s)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        while await reader.read(1):
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            started_s = time.perf_counter()
            self.running += 1
            self.most_running = max(self.most_running, self.running)
            await asyncio.sleep(self.takes_s)
            self.running -= 1
            self.periods.append((started_s, time.perf_counter()))
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()
        self.connections -= 1


async def _drain(port: int, endpoint: Endpoint, messages: int, concurrency: int) -> None:
    url = await new_queue(port)
    async with connected(port, 1) as (connection,):
        for _ in range(messages // 10):
            await send(connection, url, batch_of(10))
    listener = await asyncio.start_server(endpoint.serve, loopback.HOST, 0, backlog=concurrency)
    hook = f"http://{loopback.HOST}:{listener.sockets[0].getsockname()[1]}"
    with rowq.connect(f"http://{loopback.HOST}:{port}") as client:
        client.queue(url.rpartition("/")[2]).put_webhook(hook, max_concurrency=concurrency)
    async with asyncio.timeout(300):
        while len(endpoint.periods) < messages or endpoint.connections:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    listener.close()


def _measure(takes_s: float, messages: int, concurrency: int) -> tuple[Endpoint, float]:
    """Also returns the server's CPU time in milliseconds for each message, with its send."""
    port, endpoint = loopback.free_port(), Endpoint(takes_s)
    with (
        data_folder() as folder,
        loopback.serving([*SERVE, "--port", str(port), "--data", folder], port) as started,
    ):
        server = psutil.Process(started.pid)
        before_s = sum(server.cpu_times()[:2])
        uvloop.run(_drain(port, endpoint, messages, concurrency))
        return endpoint, 1000 * (sum(server.cpu_times()[:2]) - before_s) / messages


def run() -> Iterator[Figure]:
    messages = CONCURRENCY * (WARM_UP_S + RUN_S) // SLOW_S
    slow, cpu_ms = _measure(SLOW_S, messages, CONCURRENCY)
    start_s = slow.periods[0][0] + WARM_UP_S
    mean = slow.mean_running(start_s, start_s + RUN_S)
    yield Figure("a 2 s endpoint: mean requests in progress", mean, at_least=0.95 * CONCURRENCY)
    yield Figure("a 2 s endpoint: most at once", slow.most_running, at_most=CONCURRENCY)
    yield Figure("a 2 s endpoint: CPU ms for each message", cpu_ms)
    for concurrency in (10, CONCURRENCY):
        fast, cpu_ms = _measure(0, FAST_MESSAGES, concurrency)
        name, taken_s = (
            f"an instant endpoint, {concurrency} at once",
            fast.periods[-1][1] - fast.periods[0][0],
        )
        yield Figure(f"{name}: messages a second", FAST_MESSAGES / taken_s)
        yield Figure(f"{name}: CPU ms for each", cpu_ms)
