"""The HTTP transport, which calls an endpoint and retries."""

import random

from rowq.client.aio import runtime
from rowq.client.aio.transports import Connections
from rowq.client.endpoint import Endpoint
from rowq.client.errors import RowqError, Unavailable
from rowq.client.transport import Members

ATTEMPTS = 3


class HttpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.url, self.region, self.key = endpoint.url, endpoint.region, endpoint.key
        self.sign = endpoint.sign
        self._connections = Connections(endpoint)

    def __repr__(self) -> str:
        return self.url

    async def call(self, action: str, members: Members) -> Members:
        attempt = 1
        while True:
            try:
                return await self._attempt(action, members)
            except RowqError as error:
                error.uncertain |= attempt > 1
                if attempt == ATTEMPTS or not isinstance(error, Unavailable):
                    raise
            await runtime.sleep(random.uniform(0, attempt))
            attempt += 1

    async def close(self) -> None:
        await self._connections.close()

    async def _attempt(self, action: str, members: Members) -> Members:
        request = self._endpoint.request(action, members)
        if self.key:
            self.sign(request)
        else:
            await runtime.in_thread(self.sign, request)
        response = await self._connections.send(request, is_poll=action == "ReceiveMessage")
        return self._endpoint.result(action, members, response)
