import gc
import importlib
import io
import json
import logging
import runpy
import sys
from contextlib import ExitStack, closing

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import EndpointConnectionError

from rowq.store.resources import Resources, create_resources
from tests.handlers.cloudformation import Site
from tests.handlers.events import ADMIN_KEY_SECRET, API_ENVIRONMENT, KEY, KEY_ROOT_SECRET
from tests.rig import function_logs, moto


class Secret:
    """Answers for Secrets Manager."""

    name = ADMIN_KEY_SECRET
    text = json.dumps(KEY)
    root_name = KEY_ROOT_SECRET
    root = 64 * "r"
    reachable = True
    reads = 0

    def answer(self, params, **_):
        texts = {self.name: self.text, self.root_name: self.root}
        text = texts[json.loads(params["body"])["SecretId"]]
        self.reads += 1
        if not self.reachable:
            raise EndpointConnectionError(endpoint_url=params["url"])
        return AWSResponse(params["url"], 200, {}, None), {"SecretString": text}

    def store(self, params, **_):
        members = json.loads(params["body"])
        assert members["SecretId"] == self.name
        self.text = members["SecretString"]
        return AWSResponse(params["url"], 200, {}, None), {}


@pytest.fixture
def session(moto_session, nowhere):
    """A session of this test's own, so that its hooks end with it."""
    return moto.session(nowhere)


@pytest.fixture
def secret(session):
    secret = Secret()
    session.events.register("before-call.secrets-manager.GetSecretValue", secret.answer)
    session.events.register("before-call.secrets-manager.PutSecretValue", secret.store)
    return secret


@pytest.fixture
def resources(session):
    resources = Resources.named("handlers")
    create_resources(resources, session)
    return resources


@pytest.fixture
def logs(caplog):
    caplog.set_level(logging.INFO, "rowq")
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(function_logs.formatter)
    logging.getLogger("rowq").addHandler(handler)
    yield handler.stream
    logging.getLogger("rowq").removeHandler(handler)


@pytest.fixture
def load(session, resources, secret, monkeypatch):
    """Start a function cold, with the environment that the stack gives it."""
    environment = {
        **{f"ROWQ_{table.name}_TABLE": name for table, name in resources.tables.items()},
        "ROWQ_BUCKET": resources.bucket,
        **API_ENVIRONMENT,
        "ROWQ_PUMP_FUNCTION": "pump",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    with ExitStack() as running:

        def load(module, clock=None):
            forget_warm_modules()
            with monkeypatch.context() as patch:
                patch.setattr(boto3, "Session", lambda: session)
                if clock:
                    patch.setattr("rowq.engine.engine.SystemClock", lambda: clock)
                runtime = importlib.import_module("rowq.handlers.shared.runtime")
            running.enter_context(closing(runtime.loop))
            return runpy.run_module(f"rowq.handlers.{module}")["handler"]

        yield load
    gc.unfreeze()


@pytest.fixture
def runtime():
    """That of the function last loaded, to prepare and to inspect what it works on."""
    return lambda: sys.modules["rowq.handlers.shared.runtime"]


@pytest.fixture
def site(load, runtime, secret, clock, monkeypatch):
    answers = []

    def put(request, timeout):
        assert (request.method, request.get_header("Content-type")) == ("PUT", "")
        assert len(request.data) <= 4096
        answers.append(json.loads(request.data))
        return io.BytesIO()

    monkeypatch.setattr("urllib.request.urlopen", put)
    return Site(load("provision", clock), runtime(), answers, secret.root)


def forget_warm_modules():
    """The runtime, and the modules that keep a part of it."""
    warm = ("rowq.handlers.shared.", "rowq.handlers.provisioning.")
    for name in [name for name in sys.modules if name.startswith(warm)]:
        package, _, module = name.rpartition(".")
        del sys.modules[name]
        vars(sys.modules[package]).pop(module, None)
