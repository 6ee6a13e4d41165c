"""`python -m tests.simulation [NAME]... --seeds N`: more runs of each simulation, on every core."""

import gc
import logging
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import ceil

import click

from tests.simulation.catalog import SIMULATIONS


def prepare_process():
    gc.set_threshold(100_000)
    # The faults are on purpose, and a soak would log millions of them.
    logging.disable()


def check(name, seed):
    try:
        return SIMULATIONS[name].check(seed)
    except Exception:
        return 0, [traceback.format_exc()]


def run_seeds(pool, name, seeds):
    """Returns how many of the seeds had a breach."""
    operations = failures = 0
    results = pool.map(partial(check, name), seeds, chunksize=4)
    for seed, (done, found) in zip(seeds, results, strict=True):
        operations += done
        failures += bool(found)
        if found:
            click.echo(f"{name}, seed {seed}, {len(found)} in all: {found[0]}")
    counted = f", {operations:,} operations" if operations else ""
    click.echo(f"{name}: {len(seeds):,} seeds{counted}, {failures} with a breach")
    return failures


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SIMULATIONS)))
@click.option("--seeds", default=1_000, help="How many runs. Without a name, most get a share.")
@click.option("--from", "first", default=0, help="The first seed.")
@click.option("--processes", type=click.IntRange(1), help="By default, one for each core.")
def soak(names, seeds, first, processes):
    failures = 0
    with ProcessPoolExecutor(processes, initializer=prepare_process) as pool:
        for name in names or SIMULATIONS:
            count = seeds if names else ceil(seeds * SIMULATIONS[name].share)
            failures += run_seeds(pool, name, range(first, first + count))
    sys.exit(bool(failures))


if __name__ == "__main__":
    soak()
