"""`python -m tests.fuzzing FOLDER [libFuzzer options]`: the same targets, guided by coverage."""

import asyncio
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rowq", "rowq_cli", "cronsim"]):
    import cronsim  # noqa: F401  # rowq imports it only when it is needed.

    from tests.fuzzing.feature_targets import FEATURE_TARGETS
    from tests.fuzzing.feature_world import FeatureWorld
    from tests.fuzzing.file_targets import FILE_TARGETS
    from tests.fuzzing.targets import TARGETS
    from tests.fuzzing.world import filled_world

# Filling a world takes far longer than an attempt, so a finding may need those before it too.
ATTEMPTS_PER_WORLD = 50

targets = list((TARGETS | FEATURE_TARGETS | FILE_TARGETS).values())


async def write_specimens(folder):
    folder.mkdir(parents=True, exist_ok=True)
    async with filled_world(FeatureWorld) as world:
        for number, target in enumerate(targets):
            for place, text in enumerate(target.specimens(world)):
                (folder / f"specimen-{number}-{place}").write_bytes(bytes([number]) + text.encode())


async def attempts():
    """Is sent each input. Its first byte chooses the target."""
    while True:
        async with filled_world(FeatureWorld) as world:
            for _ in range(ATTEMPTS_PER_WORLD):
                data = yield
                text = data[1:].decode(errors="surrogateescape")
                await targets[data[0] % len(targets)].attempt(world, text)


with asyncio.Runner() as runner:
    runner.run(write_specimens(Path(sys.argv[1])))
    run, fuzzing = runner.get_loop().run_until_complete, attempts()
    run(fuzzing.asend(None))
    atheris.Setup(sys.argv, lambda data: run(fuzzing.asend(data or b"\0")))
    atheris.Fuzz()
