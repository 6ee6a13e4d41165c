import re
from pathlib import Path

import pytest

from tests.rig import docs

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *docs.DOCS.rglob("*.md"), *(ROOT / "examples").glob("*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_gets_a_newcomer_to_a_received_message(rowq_server):
    (program,) = docs.snippets("../README.md")
    docs.run(program.replace("http://127.0.0.1:9324", rowq_server.endpoint))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in docs.DOCS.glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_each_test_and_check_that_the_guarantees_name_exists():
    source = "".join(path.read_text() for path in (ROOT / "tests").glob("*/*.py"))
    rows = re.findall(
        r"^\| \d+ \|.*\| (`.*\|.*)\|$", (docs.DOCS / "guarantees.md").read_text(), re.M
    )
    names = re.findall(r"`(\w+)`", "".join(rows))
    assert len(names) > 20
    assert [name for name in names if f"def {name}(" not in source] == []
