"""The code in the docs, for tests to run."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^(#+) (.*)$", re.MULTILINE)
_PROMISE = re.compile(r"^ *print\(.*\)  # (.*)$", re.MULTILINE)


def headings(markdown):
    """The anchor, level and offset of each heading. A comment in a code block is not a heading."""
    prose = _BLOCK.sub(lambda block: " " * len(block[0]), markdown)
    return [
        (re.sub(r"[^\w -]", "", found[2]).lower().replace(" ", "-"), len(found[1]), found.start())
        for found in _HEADING.finditer(prose)
    ]


def text(page):
    """A page, or one section with its subsections if `page` ends in `#anchor`."""
    path, _, anchor = page.partition("#")
    markdown = (DOCS / path).read_text(encoding="utf-8")
    if not anchor:
        return markdown
    found = headings(markdown)
    [(level, start)] = [(level, offset) for name, level, offset in found if name == anchor]
    ends = (offset for _, other, offset in found if offset > start and other <= level)
    return markdown[start : next(ends, None)]


def snippets(page, language="python"):
    return [code for kind, code in _BLOCK.findall(text(page)) if kind == language]


def run(*blocks, **names):
    """Run blocks as one program. Each `print(...)  # text` must print that text, in that order."""
    program = "\n".join(blocks)
    printed = []

    def record(*values):
        printed.append(" ".join(map(str, values)))
        print(*values)

    exec(compile(program, "the docs", "exec"), {"print": record, **names})
    remaining = iter(printed)
    for promised in _PROMISE.findall(program):
        assert promised in remaining, f"{promised!r} is missing from {printed}"
