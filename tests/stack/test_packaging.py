import os
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import cache_from_source, find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rowq_cdk.asset import HTTP_CLIENT, add_bytecode
from tests.rig.cdk import PROJECT
from tests.rig.endpoint import listening

# What Lambda's Python runtime has beside the standard library: boto3 and its requirements.
RUNTIME = ["boto3", "botocore", "dateutil", "jmespath", "s3transfer", "six", "urllib3"]


@pytest.fixture(scope="module")
def asset(assembly):
    [folder] = assembly.glob("asset.*")
    return folder


def link(modules, folder):
    for module in modules:
        origin = Path(find_spec(module).origin)
        source = origin.parent if origin.name == "__init__.py" else origin
        (folder / source.name).symlink_to(source)
    return folder


def python_with_only(folders, *arguments, environment=None):
    """Run Python with the standard library and these folders, and no site-packages."""
    path = {"PYTHONPATH": ":".join(map(str, folders))}
    result = subprocess.run(
        [sys.executable, "-S", "-P", "-B", *arguments],
        env=path | (environment or {}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def contents(folder, pattern="*.py"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern)}


def test_each_handler_loads_with_only_what_lambda_provides(asset, resources, tmp_path):
    runtime = link(RUNTIME, tmp_path)
    forwarder, *_ = resources("AWS::Lambda::Function", "sources").values()
    for function in [*resources("AWS::Lambda::Function").values(), forwarder]:
        settings = function["Properties"]
        environment = dict.fromkeys(settings["Environment"]["Variables"], "name") | {
            "ROWQ_ENDPOINT_URL": "http://127.0.0.1:9",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        }
        module, name = settings["Handler"].rsplit(".", 1)
        code = (
            f"import sys, {module} as module; print(module.__file__, callable(module.{name}),"
            f" *sys.modules.keys() & {HTTP_CLIENT})"
        )
        loaded = python_with_only([asset, runtime], "-c", code, environment=environment)
        assert loaded.split() == [f"{asset / module.replace('.', '/')}.py", "True"]


def test_the_asset_can_post_to_a_webhook_with_only_what_lambda_provides(asset, tmp_path):
    code = """
import asyncio, sys
from rowq.pump.webhooks.run import connect_over_http
from rowq.webhooks import AddressPolicy, Url

url = Url.parse(sys.argv[1])
print(asyncio.run(connect_over_http(url, AddressPolicy([url.host])).post({}, b"job", 60)).status)
"""
    with listening() as endpoint:
        folders = [asset, link(RUNTIME, tmp_path)]
        assert python_with_only(folders, "-c", code, endpoint.url) == "200\n"


def test_the_asset_from_a_wheel_has_the_source_of_the_checkout(asset):
    assert contents(asset / "rowq") == contents(PROJECT / "lambdas/rowq")


def test_the_asset_holds_nothing_that_depends_on_the_machine(asset):
    files = [path for path in asset.rglob("*") if path.is_file()]
    assert not {path.suffix for path in files} & {".so", ".pyd"}
    assert {path.stat().st_mode & 0o777 for path in files} == {0o644}


def test_the_asset_holds_bytecode_only_of_the_runtimes_python(asset, resources):
    [runtime] = {
        each["Properties"]["Runtime"] for each in resources("AWS::Lambda::Function").values()
    }
    is_ours = runtime == "python{}.{}".format(*sys.version_info)
    compiled = {cache_from_source(path) for path in asset.rglob("*.py") if is_ours}
    assert set(map(str, asset.rglob("*.pyc"))) == compiled


def test_bytecode_depends_only_on_the_source_and_is_used_whatever_the_files_times(asset, tmp_path):
    folders = tmp_path / "one", tmp_path / "another"
    for folder in folders:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(asset, folder, ignore=ignore, copy_function=shutil.copyfile)
        add_bytecode(folder)
    first, second = (contents(folder, "*.pyc") for folder in folders)
    assert first == second
    for path in folders[0].rglob("*.py"):
        os.utime(path, (0, 0))
    watch = "sys.addaudithook(lambda event, about: event == 'compile' and print(about[1]))"
    compiled = python_with_only(folders[:1], "-c", f"import sys; {watch}; import rowq.engine")
    assert str(folders[0]) not in compiled


def test_the_wheel_holds_the_three_packages(installed):
    packages = {path.parent.name for path in installed.glob("*/__init__.py")}
    assert packages == {"rowq", "rowq_cdk", "rowq_cli", "rowq_pytest", "rowq_server"}


def test_the_command_runs_with_only_what_the_wheel_requires(installed, tmp_path):
    [wheel] = metadata.distributions(path=[str(installed)])
    required = requirements(wheel)
    assert not required & {"aws-cdk-lib", "constructs", "jsii"}

    providers = metadata.packages_distributions()
    modules = [
        module
        for module, names in providers.items()
        if module != "__pycache__" and required & set(map(canonicalize_name, names))
    ]
    usage = python_with_only(
        [installed, link(modules, tmp_path)], installed / "bin/rowq", "serve", "--help"
    )
    assert "--port" in usage


def requirements(distribution):
    """The names of all that installing this brings, with no extras."""
    direct = [Requirement(text) for text in distribution.requires or []]
    names = {
        canonicalize_name(r.name)
        for r in direct
        if r.marker is None or r.marker.evaluate({"extra": ""})
    }
    return names.union(*(requirements(metadata.distribution(name)) for name in names))
