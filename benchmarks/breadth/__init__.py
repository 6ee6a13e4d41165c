"""Every action through every interface: its time at ten times the size, as a ratio.

The time is CPU time, for the caller and the service together.
"""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.breadth import asyncio_library, background, commands, console, library, wire
from benchmarks.breadth.cases import Case, Interface
from benchmarks.breadth.site import SIZES, Site, site
from benchmarks.figures import Figure

ROUNDS = 3
# For a case that seems to miss its budget.
MOST_ROUNDS = 12
# The function is first: it checks signatures, and the sites' clocks run ahead with use.
INTERFACES: list[Interface] = [
    wire.FUNCTION,
    wire.JSON,
    wire.QUERY,
    library.LIBRARY,
    asyncio_library.ASYNCIO_LIBRARY,
    commands.COMMAND_LINE,
    console.CONSOLE,
    background.PUMP,
    background.REDRIVE,
    background.JOBS,
]


def run() -> Iterator[Figure]:
    with ExitStack() as running:
        sites = [running.enter_context(site(size)) for size in SIZES]
        for interface in INTERFACES:
            for case in interface.cases:
                yield _figure(interface, case, sites)


def _figure(interface: Interface, case: Case, sites: list[Site]) -> Figure:
    rounds = []
    for _ in range(MOST_ROUNDS):
        rounds.append([_cpu_ms(interface, case, each) for each in sites])
        # Other work on the machine only ever adds to a time, so the least is the truest.
        small, large, tenfold = map(min, zip(*rounds, strict=True))
        if len(rounds) >= ROUNDS and tenfold <= case.growth * large:
            break
    note = f"{small:.1f}, {large:.1f}, {tenfold:.1f} ms"
    return Figure(f"{interface.name}: {case.name}", tenfold / large, case.growth, note=note)


def _cpu_ms(interface: Interface, case: Case, site: Site) -> float:
    act = interface.ready(site, case.action, case.prepare(site))
    # A collection takes as long as all three sites are large, whichever of them it falls on.
    gc.disable()
    try:
        began_s = time.process_time()
        act()
        return 1000 * (time.process_time() - began_s)
    finally:
        gc.enable()
