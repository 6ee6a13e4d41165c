"""The real API function, over an engine that is not on DynamoDB."""

import gc
import os
import runpy
import sys
from types import SimpleNamespace
from unittest import mock

from tests.rig import function_logs  # noqa: F401

_RUNTIME = "rowq.handlers.shared.runtime"


def api_handler(engine, loop, session, environment):
    sys.modules[_RUNTIME] = SimpleNamespace(engine=engine, loop=loop, session=session)
    try:
        with mock.patch.dict(os.environ, environment):
            return runpy.run_module("rowq.handlers.api")["handler"]
    finally:
        del sys.modules[_RUNTIME]
        gc.unfreeze()
