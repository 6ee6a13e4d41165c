"""Writes `rowq.client.sync` from `rowq.client.aio`, by removing `async` and `await`."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCE, TARGET = (ROOT / "lambdas/rowq/client" / style for style in ("aio", "sync"))

# These hold all that differs between the two styles, so each style has its own.
HANDWRITTEN = {"__init__.py", "runtime.py", "transports.py"}

REPLACEMENTS = {
    r"\basync (def|for|with)\b": r"\1",
    r"\bawait ": "",
    r"\bAsync(Iterator|Generator|ExitStack)\b": r"\1",
    r"\b__a(enter|exit|iter)__": r"__\1__",
    r"\basynccontextmanager\b": "contextmanager",
    r"\benter_async_context\b": "enter_context",
    r"\browq\.client\.aio\b": "rowq.client.sync",
}
# These turn what were async loops into `list()` and `yield from`.
_MORE_FIXES = "lint.extend-safe-fixes = ['C416', 'UP028']"


def generated() -> Iterator[tuple[Path, str]]:
    for source in sorted(SOURCE.glob("*.py")):
        if source.name in HANDWRITTEN:
            continue
        target, code = TARGET / source.name, source.read_text()
        for pattern, replacement in REPLACEMENTS.items():
            code = re.sub(pattern, replacement, code)
        code = f"# Generated from ../aio/{source.name} by `make generate`. Do not edit.\n{code}"
        code = _ruff(["check", "--fix-only", "--config", _MORE_FIXES], target, code)
        yield target, _ruff(["format"], target, code)


def _ruff(command: list[str], path: Path, code: str) -> str:
    arguments = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", str(path)]
    return subprocess.check_output(arguments, input=code, text=True, cwd=ROOT)


if __name__ == "__main__":
    for path, code in generated():
        path.write_text(code)
