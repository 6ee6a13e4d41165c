"""Loads the engine of the last release, to run in this process beside today's."""

import sys
import tarfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

VERSION = "0.1.0"
# `git archive` of that release's engine and stores, commit c302f88.
ARCHIVE = Path(__file__).with_name(f"rowq-{VERSION}.tar.gz")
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
    with tarfile.open(ARCHIVE) as files:
        for member in files:
            if member.isfile():
                path = folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files.extractfile(member).read())


def _unload_rowq():
    names = [name for name in sys.modules if name.partition(".")[0] == "rowq"]
    return {name: sys.modules.pop(name) for name in names}
