import re
import subprocess
import sys
from pathlib import Path

from tests.rig import docs

PAGE = "guides/tutorial.md"


def test_each_step_of_the_tutorial_prints_what_the_page_shows(rowq_server):
    program = "\n".join(docs.snippets(PAGE))
    docs.run(program.replace("http://127.0.0.1:9324", rowq_server.endpoint))

    (session,) = docs.snippets(PAGE, "console")
    command, shown = session.removeprefix("$ rowq ").split("\n", 1)
    rowq = Path(sys.executable).with_name("rowq")
    assert subprocess.check_output([rowq, *command.split()], text=True) == shown


def test_the_second_tutorial_quotes_the_example_as_it_is():
    page = docs.text("guides/tutorial-service.md")
    quotes = re.findall(r"^`([\w/.]+)`\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(quotes) == 4
    for path, code in quotes:
        assert code in (docs.DOCS.parent / path).read_text(), path
