"""`python -m tests.simulation --seeds N [--from SEED]`: as many runs as asked, on every core."""

import gc
import sys
from concurrent.futures import ProcessPoolExecutor

import click

from tests.simulation.checker import breaches
from tests.simulation.runs import scenario_of, simulate


def check(seed):
    history = simulate(seed)
    return history.calls, [str(breach) for breach in breaches(history)]


@click.command()
@click.option("--seeds", default=1_000, help="How many runs.")
@click.option("--from", "first", default=0, help="The first seed.")
def soak(seeds, first):
    operations = failures = 0
    numbers = range(first, first + seeds)
    with ProcessPoolExecutor(initializer=gc.set_threshold, initargs=[100_000]) as pool:
        for seed, (done, found) in zip(numbers, pool.map(check, numbers, chunksize=4), strict=True):
            operations += done
            failures += bool(found)
            if found:
                click.echo(
                    f"seed {seed} ({scenario_of(seed).name}), {len(found)} in all: {found[0]}"
                )
    click.echo(f"{seeds} seeds, {operations:,} operations, {failures} seeds with a breach")
    sys.exit(bool(failures))


if __name__ == "__main__":
    soak()
