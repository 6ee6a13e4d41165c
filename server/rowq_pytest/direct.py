"""Makes `connect(direct=True)` reach the test's server."""

import pytest

from rowq.client.direct import DirectTransport
from rowq.client.loop_thread import LoopThread
from rowq.client.transport import Members
from rowq_pytest.moto_aws import RESOURCES
from rowq_pytest.server import Server


class SharedEngineTransport(DirectTransport):
    """Calls the server's engine, as an engine's caches never expire while the clock stands still.

    It finds that engine at each call, so an application may keep its client from test to test.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._loop = LoopThread()

    def call(self, action: str, members: Members) -> Members:
        return self._loop.run(lambda: self._server.call_direct(action, members))

    async def call_async(self, action: str, members: Members) -> Members:
        return await self._loop.run_async(lambda: self._server.call_direct(action, members))


def redirect(server: Server, patch: pytest.MonkeyPatch) -> None:
    for table, name in RESOURCES.tables.items():
        patch.setenv(f"ROWQ_{table.upper()}_TABLE", name)
    patch.setenv("ROWQ_BUCKET", RESOURCES.bucket)
    patch.setenv("ROWQ_ACCOUNT", server.account)
    patch.setattr("rowq.client.direct.on_tables", lambda *_, **__: SharedEngineTransport(server))
