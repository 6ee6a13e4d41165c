"""Copies the console's libraries from node_modules into the package: `make vendor`."""

import re
from pathlib import Path

import rowq_cli.console

FOLDER = Path(rowq_cli.console.__file__).with_name("static") / "vendor"
MODULES = Path(__file__).parents[2] / "node_modules"
SOURCES = {
    "preact.js": "preact/dist/preact.mjs",
    "hooks.js": "preact/hooks/dist/hooks.mjs",
    "preact.LICENSE.txt": "preact/LICENSE",
    "htm.js": "htm/dist/htm.mjs",
    "htm.LICENSE.txt": "htm/LICENSE",
}


def copies():
    """An import map would be an inline script, so the one import by name becomes a path."""
    for name, source in SOURCES.items():
        text = (MODULES / source).read_text().replace('from"preact"', 'from"./preact.js"')
        yield FOLDER / name, re.sub(r"//# sourceMappingURL=.*\n?", "", text)


if __name__ == "__main__":
    for path, text in copies():
        path.write_text(text)
