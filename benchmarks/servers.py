"""Messages a second through send, receive and delete, beside other local SQS servers."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import uvloop

from benchmarks.figures import Figure
from benchmarks.plot import bar_charts
from benchmarks.sqs_load import BATCHES, Load, messages_per_second
from tests.rig import loopback, ministack

ROUNDS = 7
RUN_S = 1
# Each pair maps to the least allowed ratio of the first server's rate to the second's.
COMPARISONS = {
    ("rowq on disk", "fauxqs on disk"): 2,
    ("rowq on disk", "ministack in memory"): 2,
    ("rowq in memory", "fauxqs in memory"): None,
    ("rowq in memory", "local-aws-sqs in memory"): None,
}
# On each of these, rowq on disk must be at least as fast as the peers that have a budget above.
OTHER_LOADS = {
    "1 connection": Load(connections=1),
    "64 connections": Load(connections=64),
    "4 KiB in tens": Load(10, body_bytes=4096),
    "64 KiB": Load(body_bytes=65536),
    "FIFO": Load(fifo=True),
    "FIFO in tens": Load(10, fifo=True),
}
OTHER_ROUNDS = 3
SERVE = [sys.executable, "-m", "rowq_cli", "serve", "--host", loopback.HOST]

_PEERS_FOLDER = Path(__file__).parent / "peers"
_BUILD_FOLDER = Path(__file__).parent.parent / "build"


def data_folder() -> tempfile.TemporaryDirectory[str]:
    """Avoid the system's temporary folder, which is often in memory, where a sync is free."""
    _BUILD_FOLDER.mkdir(exist_ok=True)
    return tempfile.TemporaryDirectory(dir=_BUILD_FOLDER)


def start_servers(running: ExitStack) -> dict[str, int]:
    """Returns each server's port."""
    if not (_PEERS_FOLDER / "node_modules").exists():
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=_PEERS_FOLDER, check=True)
    data = Path(running.enter_context(data_folder()))
    node = _PEERS_FOLDER / "node_modules/.bin/node"
    fauxqs = [node, _PEERS_FOLDER / "fauxqs.js"]
    commands = {
        "rowq on disk": lambda port: [*SERVE, "--port", port, "--data", data / "rowq"],
        "fauxqs on disk": lambda port: [*fauxqs, port, data / "fauxqs"],
        "rowq in memory": lambda port: [*SERVE, "--port", port, "--memory"],
        "fauxqs in memory": lambda port: [*fauxqs, port],
        "local-aws-sqs in memory": lambda port: [node, _PEERS_FOLDER / "local-aws-sqs.js", port],
    }
    ports = {}
    for name, command in commands.items():
        ports[name] = port = loopback.free_port()
        running.enter_context(loopback.serving(command(str(port)), port))
    endpoint = running.enter_context(ministack.running()).endpoint
    return ports | {"ministack in memory": urlsplit(endpoint).port}


def _rates(ports: dict[str, int], load: Load) -> dict[str, float]:
    return {
        name: uvloop.run(messages_per_second(port, load, duration_s=RUN_S))
        for name, port in ports.items()
    }


def _rounds(ports: dict[str, int], load: Load, count: int) -> list[dict[str, float]]:
    _rates(ports, load)  # to warm up
    # The servers take turns, so that a slow period of the machine affects them all.
    return [_rates(ports, load) for _ in range(count)]


def _other_loads(ports: dict[str, int]) -> Iterator[Figure]:
    ours, *peers = names = "rowq on disk", "fauxqs on disk", "ministack in memory"
    for label, load in OTHER_LOADS.items():
        rounds = _rounds({name: ports[name] for name in names}, load, OTHER_ROUNDS)
        yield Figure(f"{label}: {ours}", median(rates[ours] for rates in rounds))
        for peer in peers:
            ratios = [rates[ours] / rates[peer] for rates in rounds]
            yield Figure.median_of(f"{label}: {ours} / {peer}", ratios, at_least=1)


def run() -> Iterator[Figure]:
    charts = {}
    with ExitStack() as running:
        ports = start_servers(running)
        for label, batch in BATCHES.items():
            rounds = _rounds(ports, Load(batch), ROUNDS)
            medians = {name: median(rates[name] for rates in rounds) for name in ports}
            charts[f"Messages a second, {label}"] = medians
            for name, rate in medians.items():
                yield Figure(f"{label}: {name}", rate)
            for (ours, peer), budget in COMPARISONS.items():
                ratios = [rates[ours] / rates[peer] for rates in rounds]
                yield Figure.median_of(f"{label}: {ours} / {peer}", ratios, at_least=budget)
        yield from _other_loads(ports)
    (_BUILD_FOLDER / "servers.svg").write_text(bar_charts(charts, stressed="rowq"))
