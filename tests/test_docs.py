import re
from pathlib import Path

import pytest

from tests.rig import docs

ROOT = Path(__file__).parents[1]
PAGES = {*ROOT.glob("*.md"), *docs.DOCS.rglob("*.md"), *ROOT.glob("[!.]*/README.md")}
SOURCE_FOLDERS = "|".join(
    ["benchmarks", "cli", "examples", "lambdas", "server", "stacks", "tests"]
    + [init.parent.name for init in ROOT.glob("lambdas/rowq/*/__init__.py")]
)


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
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    names = re.findall(r"`(\w+)`", docs.text("reference/guarantees.md#checks-and-tests"))
    assert len(names) > 20
    assert [name for name in names if f"def {name}(" not in source] == []


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_every_source_path_exists(page):
    """A path may start at the repository's root, or leave out `lambdas/rowq/`."""
    roots = [ROOT, ROOT / "lambdas/rowq"]
    paths = re.findall(rf"`((?:{SOURCE_FOLDERS})/[\w./-]*)`", page.read_text())
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []
