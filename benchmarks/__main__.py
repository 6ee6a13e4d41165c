"""Run benchmarks, and fail if a budget is missed.

A benchmark is a module named in BENCHMARKS, whose `run()` yields `Figure`s. The first line of
its docstring heads them.
"""

import sys
from importlib import import_module

import click

from tests.rig import loopback

BENCHMARKS = [
    "cost",
    "erasure",
    "load",
    "features",
    "failures",
    "archive",
    "cron",
    "topics",
    "limits",
    "groups",
    "fairness",
    "scale",
    "dollars",
    "function",
    "breadth",
    "servers",
    "fan_out",
    "local",
    "webhooks",
    "library",
    "workers",
    "direct",
    "payloads",
    "commands",
    "console",
    "monitoring",
]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARKS))
def main(names: tuple[str, ...]) -> None:
    """Run the benchmarks that are named, or all of them."""
    missed = 0
    with loopback.harmless_environment():
        for name in names or BENCHMARKS:
            benchmark = import_module(f"benchmarks.{name}")
            click.echo(f"{name}: {str(benchmark.__doc__).splitlines()[0]}")
            for figure in benchmark.run():
                click.echo(figure)
                missed += figure.missed
    if missed:
        sys.exit(f"Budgets missed: {missed}")


main()
