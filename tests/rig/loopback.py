"""Servers and clients that cannot leave this machine."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from unittest import mock

import boto3
import botocore.loaders
import botocore.session

HOST = "127.0.0.1"
REGION = "us-east-1"
ACCESS_KEY = "test"

# A loader parses each of AWS's models once, which is most of the cost of a session's first client.
_LOADER = botocore.loaders.Loader()


def aws_environment(endpoint):
    """This process's environment, with every AWS setting replaced by a harmless one."""
    return {
        **{
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("AWS_", "ROWQ_")) and not name.lower().endswith("_proxy")
        },
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": ACCESS_KEY,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def botocore_session():
    """A new session, with hooks of its own, that shares AWS's models with the others."""
    session = botocore.session.Session()
    # boto3 adds its own folder for each session.
    _LOADER.search_paths[:] = dict.fromkeys(_LOADER.search_paths)
    session.register_component("data_loader", _LOADER)
    return session


class Session(boto3.Session):
    """Its clients all call one endpoint, with dummy credentials."""

    def __init__(self, endpoint, certificate=None):
        super().__init__(
            ACCESS_KEY, ACCESS_KEY, region_name=REGION, botocore_session=botocore_session()
        )
        self._defaults = {"endpoint_url": endpoint, "verify": certificate and str(certificate)}

    def client(self, *args, **kwargs):
        return super().client(*args, **(self._defaults | kwargs))


@contextmanager
def dead_end():
    """The URL of a port that we hold and that refuses every connection."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"http://{HOST}:{held.getsockname()[1]}"


@contextmanager
def harmless_environment():
    """Yields the endpoint of any AWS client that is not given another: a dead end."""
    with dead_end() as endpoint, mock.patch.dict(os.environ, aws_environment(endpoint), clear=True):
        yield endpoint


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    """Run a server until it listens on `port`. Afterwards end it, and all that it started."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            **options,
        )
        try:
            deadline = time.monotonic() + 90
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command} did not start:\n{log.read()}")
                time.sleep(0.05)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
