"""The commands of the Dockerfile and of the compose example, run on loopback without Docker."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from click.testing import CliRunner

import rowq
from rowq_cli.main import main
from tests.behaviour.clients import connect

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
EXAMPLE = ROOT / "examples/compose"


def instruction(name):
    return json.loads(re.search(rf"^ *{name} (\[.*)$", DOCKERFILE, re.MULTILINE)[1])


def test_the_files_that_the_image_copies_are_enough_to_build_rowq(tmp_path):
    allowed = re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    for sources in re.findall(r"^COPY (\w.*) \S+$", DOCKERFILE, re.MULTILINE):
        for name in sources.split():
            assert name in allowed
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, tmp_path / name, ignore=lambda *_: ["__pycache__"])
            else:
                shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {"rowq/__init__.py", "rowq_cli/main.py", "rowq_server/run.py"} < {*wheel.namelist()}


def test_by_default_the_image_does_not_start_without_a_key(monkeypatch):
    monkeypatch.setattr("rowq_server.run.listen", lambda *_: pytest.fail("it listened"))
    assert "Set ROWQ_ADMIN_KEY" in CliRunner().invoke(main, instruction("ENTRYPOINT")[1:]).stderr


def test_the_compose_example_serves_another_container(serve, tmp_path, monkeypatch):
    services = yaml.safe_load((EXAMPLE / "compose.yaml").read_text())["services"]
    source, mounted, _ = services["rowq"]["volumes"][0].split(":")
    outside = {"0.0.0.0": "127.0.0.1", mounted: EXAMPLE / source}
    arguments = instruction("ENTRYPOINT")[2:] + services["rowq"]["command"]
    server = serve(*(outside.get(each, each) for each in arguments))
    check = [sys.executable, *(a.replace("9324", str(server.port)) for a in instruction("CMD")[1:])]
    assert subprocess.call(check) == 0

    app = services["app"]
    environment = app["environment"] | {"ROWQ_ENDPOINT_URL": server.endpoint}
    assert CliRunner().invoke(main, app["entrypoint"][1:], env=environment).exit_code == 0

    def call_by_service_name(request, **_):
        request.headers["Host"] = urlsplit(app["environment"]["ROWQ_ENDPOINT_URL"]).netloc

    sqs = connect(server.endpoint)
    sqs.meta.events.register("before-send", call_by_service_name)
    url = sqs.get_queue_url(QueueName="orders")["QueueUrl"]
    assert url == "http://rowq:9324/000000000000/orders"
    assert sqs.receive_message(QueueUrl=url)["Messages"][0]["Body"] == app["entrypoint"][-1]

    # The queue is empty and paused, so nothing is ever posted.
    hooks = rowq.connect(server.endpoint).create_queue("hooks", Paused=True)
    hooks.put_webhook("http://app:8000/jobs")
    with pytest.raises(rowq.InvalidRequest):
        hooks.put_webhook(f"{server.endpoint}/health")

    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, "backup monday").exit_code == 0
    assert server.stop() == (0, "")
    assert subprocess.call(check, stderr=subprocess.DEVNULL) == 1
