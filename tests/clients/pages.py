"""One client's section of the guides, as files that can be run."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.rig import docs

HERE = Path(__file__).parent
FRAMEWORKS = {"celery", "dramatiq", "laravel", "symfony", "taskiq"}
CURRENT_BIN = HERE / ".venv" / "current" / "bin"
# aiobotocore needs an older botocore than the current one.
AIO_BIN = HERE / ".venv" / "aio" / "bin"
QUERY_BIN = HERE / ".venv" / "query" / "bin"
OPENTOFU = HERE / ".venv" / "opentofu"

# What the pages' programs send.
TEXT = "Grüße & <世界> 🌍"
CITY = "Łódź"
STEPS = ["placed", "paid", "shipped"]

# A file is a line that holds only its name, and the code block after it.
FILE = re.compile(r"^`([\w/.]+)`\n\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Project:
    """A user's folder, in which commands run."""

    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = environment | {"LC_ALL": "C.UTF-8"}

    def write(self, path, code):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(code, encoding="utf-8")
        return file

    def run(self, *command, **settings):
        """The lines that a command prints. It must succeed."""
        status, printed, logged = self._finish(command, settings)
        assert status == 0, printed + logged
        return printed.splitlines()

    def fail(self, *command, **settings):
        """All that a command says. It must fail."""
        status, printed, logged = self._finish(command, settings)
        assert status != 0, printed + logged
        return printed + logged

    @contextmanager
    def started(self, *command, stderr=subprocess.PIPE, **settings):
        """Afterwards the process is ended, with all that it started."""
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def _finish(self, command, settings):
        with self.started(*command, **settings) as process:
            printed, logged = process.communicate()
        return process.returncode, printed, logged


class Page(Project):
    def __init__(self, name, folder, environment):
        super().__init__(folder, environment)
        guide = "frameworks" if name in FRAMEWORKS else "clients"
        for path, code in FILE.findall(docs.text(f"guides/{guide}.md#{name}")):
            self.write(path, code)
