"""The example order service, run from a copy of its folder with rowq's wheel installed."""

import json
import os
import re
import shutil
from contextlib import ExitStack
from urllib.request import urlopen

import pytest

import rowq
from tests.clients.pages import HERE, Project
from tests.rig import docs, loopback

BIN = HERE / ".venv" / "orders" / "bin"
README = "../examples/orders/README.md"


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(docs.DOCS.parent / "examples/orders", tmp_path / "orders")
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    return Project(folder, environment)


def test_its_own_tests_pass(project):
    (location,) = project.run("python", "-c", "import rowq; print(rowq.__file__)")
    assert location.startswith(str(BIN.parent))
    assert "5 passed" in project.run("pytest")[-1]


def test_the_tutorials_new_test_fails_until_its_change_is_made(project):
    page = "guides/tutorial-service.md#5-make-a-change"
    test, change = docs.snippets(page)
    project.write("tests/test_brazil.py", test)
    assert "1 failed" in project.fail("pytest", "tests/test_brazil.py")
    workers = project.folder / "shop/workers.py"
    workers.write_text(re.sub(r"(?m)^CARRIERS = .*\n", change, workers.read_text()))
    assert "6 passed" in project.run("pytest")[-1]


def test_the_readmes_commands_take_an_order_through_both_workers(project, ministack):
    server_port, api_port = loopback.free_port(), loopback.free_port()
    settings = project.folder / "local.env"
    settings.write_text(settings.read_text().replace("http://127.0.0.1:4566", ministack))

    def shell(line):
        line = line.replace("9324", str(server_port)).replace("8000", str(api_port))
        return "bash", "-c", f"source local.env && exec {line}"

    create, processes, place = docs.snippets(f"{README}#run-it-on-your-machine", "sh")
    server, ship, email, api = map(shell, processes.splitlines())
    project.run(*shell(create))
    with ExitStack() as running:
        for command, port in [(server, server_port), (api, api_port)]:
            options = {"cwd": project.folder, "env": project.environment}
            running.enter_context(loopback.serving(command, port, **options))
        # The server answers only once it has created the queues.
        client = running.enter_context(rowq.connect(f"http://127.0.0.1:{server_port}"))
        assert len(list(client.queues())) == 3
        workers = [running.enter_context(project.started(*each)) for each in (ship, email)]

        assert json.loads(project.run(*shell(place))[0])["status"] == "placed"
        emails = sorted(workers[1].stdout.readline() for _ in range(2))
        assert emails == ["Order 1 has been placed.\n", "Order 1 has been shipped.\n"]
        with urlopen(f"http://127.0.0.1:{api_port}/orders/1") as response:
            assert json.load(response)["carrier"] == "DHL"

        for worker in workers:
            worker.terminate()
            _, logged = worker.communicate()
            assert (worker.returncode, "Traceback" in logged) == (0, False), logged
        assert {queue.counts() for queue in client.queues()} == {(0, 0, 0)}
