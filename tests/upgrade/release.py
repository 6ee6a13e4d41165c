"""Loads the engine of the last release from git, to run in this process beside today's."""

import io
import subprocess
import sys
import tarfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

VERSION, COMMIT = "0.1.0", "c302f88"
REPOSITORY = Path(__file__).parents[2]
MODULES = ["engine", "engine.errors", "store", "store.dynamodb", "store.resources"]


def import_modules():
    """The modules that the tests use, from whichever `rowq` is imported at the moment."""
    return SimpleNamespace(
        **{name.rpartition(".")[2]: import_module(f"rowq.{name}") for name in MODULES}
    )


def load_release(folder):
    """Its modules import each other only while they load, so they work outside `sys.modules`."""
    _extract(folder)
    todays = _unload_rowq()
    sys.path.insert(0, source := str(folder / "lambdas"))
    try:
        modules = import_modules()
    finally:
        sys.path.remove(source)
        released = _unload_rowq()
        sys.modules.update(todays)
    assert all(Path(each.__file__).is_relative_to(folder) for each in released.values())
    return modules


def _extract(folder):
    command = ["git", "-C", REPOSITORY, "archive", COMMIT, "lambdas/rowq"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.fail(
            f"The upgrade test needs commit {COMMIT} (release {VERSION}) in this checkout. In a "
            f"shallow clone, run `git fetch --unshallow`. git said: {archive.stderr.decode()}",
            pytrace=False,
        )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for member in files:
            if member.isfile():
                path = folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files.extractfile(member).read())


def _unload_rowq():
    names = [name for name in sys.modules if name.partition(".")[0] == "rowq"]
    return {name: sys.modules.pop(name) for name in names}
