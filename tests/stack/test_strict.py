"""`cdk synth --strict` fails on any warning."""

import subprocess
import sys

import pytest

from tests.rig.cdk import PROJECT, QUIET
from tests.rig.loopback import aws_environment


@pytest.fixture
def synthesise(nowhere, tmp_path):
    def synthesise(home, app):
        options = ["--strict", "--quiet", "--app", app, "--output", tmp_path / "cdk.out"]
        result = subprocess.run(
            [PROJECT / "node_modules/.bin/cdk", "synth", *options],
            cwd=home,
            env=aws_environment(nowhere) | QUIET | {"CDK_HOME": str(tmp_path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr

    return synthesise


@pytest.mark.parametrize("folder", [".", "examples/letters"])
def test_an_app_has_no_warning(synthesise, folder):
    synthesise(PROJECT / folder, f"{sys.executable} app.py")


def test_the_app_in_the_docs_has_no_warning(synthesise, built):
    synthesise(PROJECT, built / "documented")
