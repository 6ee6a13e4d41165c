import json
import re
import subprocess
import sys

import pytest

from rowq.engine.model.patterns import Pattern, record_of
from tests.rig import docs


@pytest.mark.parametrize(
    "page", ["reference/library.md", "guides/consumers.md#the-worker", "guides/asyncio.md"]
)
def test_the_page_runs_and_prints_what_it_says(rowq_server, page):
    docs.run(*docs.snippets(page))


def test_the_example_tests_pass_in_a_project_with_no_set_up(tmp_path):
    (tmp_path / "test_page.py").write_text("\n".join(docs.snippets("guides/testing.md")))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "6 passed" in result.stdout) == (0, True), result.stdout


def matches(pattern, body):
    return Pattern.parse(pattern).matches(record_of("id", body, {}, {}))


def test_the_filters_match_what_the_page_says():
    page = docs.text("reference/extensions.md#filters")
    rows = re.findall(r"^\| `([^`]+)` \| `([^`]+)` \| `([^`]+)` \|$", page, re.MULTILINE)
    assert len(rows) == 16
    for entry, accepted, rejected in rows:
        pattern = f'{{"body": {{"f": [{entry}]}}}}'
        assert matches(pattern, f'{{"f": {accepted}}}'), entry
        assert not matches(pattern, f'{{"f": {rejected}}}'), entry

    for pattern in docs.snippets("reference/extensions.md#filters", "json"):
        assert matches(pattern, json.dumps({"status": "failed", "order": {"id": 1, "total": 101}}))
        assert not matches(pattern, json.dumps({"status": "paid", "order": {"id": 1}}))
    for pattern in re.findall(r'`(\{"(?:body|message\w+|attributes)".*?)`', page):
        assert not matches(pattern, "{}")
