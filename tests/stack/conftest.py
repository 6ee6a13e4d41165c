"""The wheel is built and installed, and two apps are synthesised from it, outside the checkout.

That happens once however many workers want the result.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.rig import docs
from tests.rig.cdk import PROJECT, QUIET

FROM_THE_WHEEL = "import rowq_cdk; assert '/installed/' in rowq_cdk.__file__"


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "stack"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "assembly/manifest.json").exists():
            install_wheel(folder)
            # As a new user would: with none of this project's context.
            synthesise(
                folder, "documented", "\n".join(docs.snippets("reference/constructs.md")), {}
            )
            context = json.loads((PROJECT / "cdk.json").read_text())["context"]
            # The findings go to a report, which a test reads.
            context["@aws-cdk/core:failSynthOnValidationErrors"] = False
            nagged = Path(__file__).with_name("nagged_app.py").read_text()
            synthesise(folder, "assembly", nagged, context)
    return folder


def install_wheel(folder):
    python = [sys.executable, "-m"]
    subprocess.run(
        [*python, "hatchling", "build", "-t", "wheel", "-d", folder], cwd=PROJECT, check=True
    )
    [wheel] = folder.glob("*.whl")
    offline = ["--no-deps", "--no-index", "--disable-pip-version-check"]
    subprocess.run(
        [*python, "pip", "install", *offline, "--target", folder / "installed", wheel], check=True
    )


def synthesise(folder, name, source, context):
    app = folder / f"{name}.py"
    app.write_text(f"{source}\n{FROM_THE_WHEEL}\n")
    environment = {
        "PYTHONPATH": str(folder / "installed"),
        "CDK_OUTDIR": str(folder / name),
        "CDK_CONTEXT_JSON": json.dumps(context),
    }
    subprocess.run(
        [sys.executable, app],
        cwd=folder,
        env=os.environ | QUIET | environment,
        umask=0o077,
        check=True,
    )


@pytest.fixture(scope="session")
def installed(built):
    return built / "installed"


@pytest.fixture(scope="session")
def assembly(built):
    return built / "assembly"


@pytest.fixture(scope="session")
def template(built):
    """The template of a stack of either app."""

    def read(stack):
        [path] = built.glob(f"*/{stack}.template.json")
        return json.loads(path.read_text())

    return read


@pytest.fixture(scope="session")
def resources(template):
    """Find a stack's resources of one type, by logical id."""

    def find(kind, stack="rowq"):
        found = {name: r for name, r in template(stack)["Resources"].items() if r["Type"] == kind}
        assert found, f"{stack} has no {kind}"
        return found

    return find
