"""The code that the functions run, copied from what is installed: no Docker and no network."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

# The Python version of the functions' runtime.
PYTHON = (3, 14)
# Lambda's runtime provides boto3, and jmespath for Powertools.
BUNDLED = ("rowq", "cachetools", "cronsim", "tzdata", "aws_lambda_powertools", "typing_extensions")
# Only a pump that posts to a webhook imports these.
HTTP_CLIENT = ("httpcore2", "anyio", "h11", "idna", "truststore")


@cache
def folder(*others: str) -> Path:
    """Copy rowq, what it needs and the `others` into a folder. All must be pure Python."""
    root = Path(tempfile.mkdtemp(prefix="rowq-asset-"))
    atexit.register(shutil.rmtree, root)
    for module in {*BUNDLED, *HTTP_CLIENT, *others}:
        _copy(module, root)
    _add_version("httpcore2", root)
    # Only the runtime's own version of Python can make its bytecode.
    if sys.version_info[:2] == PYTHON:
        add_bytecode(root)
    # The archive keeps file modes, and Lambda reads it as another user, so the umask must not
    # apply.
    for path in root.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return root


def add_bytecode(root: Path) -> None:
    """Compile the asset, because Lambda's code folder is read-only and cannot cache bytecode.

    The result is reproducible. It does not depend on file times or on the folder's name, and it is
    made in a new process so that earlier imports cannot affect it.
    """
    options = ["-q", "--invalidation-mode", "checked-hash", "-s", str(root), "-p", "/var/task"]
    subprocess.run([sys.executable, "-I", "-m", "compileall", *options, str(root)], check=True)


def _add_version(package: str, root: Path) -> None:
    """The package reads its version from its metadata, as it is imported."""
    metadata = root / f"{package}-{version(package)}.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Name: {package}\nVersion: {version(package)}\n")


def _copy(module: str, root: Path) -> None:
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"The functions need {module}, which is not installed.")
    origin = Path(spec.origin)
    if spec.submodule_search_locations is None:
        shutil.copyfile(origin, root / origin.name)
    else:
        hidden = shutil.ignore_patterns(".*", "__pycache__*")
        shutil.copytree(origin.parent, root / module, ignore=hidden)
