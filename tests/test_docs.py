import re
from pathlib import Path

import pytest

from tests.rig import docs

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *docs.DOCS.rglob("*.md"), *(ROOT / "examples").glob("*.md")]


def anchors(page):
    return {anchor for anchor, _, _ in docs.headings(page.read_text())}


def test_the_readme_gets_a_newcomer_to_a_received_message(rowq_server):
    (program,) = docs.snippets("../README.md")
    docs.run(program.replace("http://127.0.0.1:9324", rowq_server.endpoint))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_contents_lead_to_every_page():
    contents = docs.text("README.md")
    pages = [page.relative_to(docs.DOCS) for page in docs.DOCS.glob("*/*.md")]
    assert [page for page in pages if f"]({page})" not in contents] == []


def test_each_test_and_check_that_the_guarantees_name_exists():
    source = "".join(path.read_text() for path in (ROOT / "tests").glob("*/*.py"))
    rows = re.findall(
        r"^\| \d+ \|.*\| (`.*\|.*)\|$", (docs.DOCS / "reference/guarantees.md").read_text(), re.M
    )
    names = re.findall(r"`(\w+)`", "".join(rows))
    assert len(names) > 20
    assert [name for name in names if f"def {name}(" not in source] == []
