"""Which part of the server answers a request."""

from rowq.protocol import Response, Service, error_response
from rowq.store.payloads import PREFIX
from rowq_server import monitoring, payload_links
from rowq_server.exchange import Application, Exchange, Stream
from rowq_server.payload_folder import PayloadFolder

_LINKS = f"/{PREFIX}"


class App:
    def __init__(
        self,
        service: Service,
        folder: PayloadFolder | None = None,
        console: Application | None = None,
        monitor: monitoring.Monitor | None = None,
    ) -> None:
        self.service = service
        self.folder = folder
        self.console = console
        self.monitor = monitor

    async def __call__(self, exchange: Exchange) -> Response | Stream:
        request = exchange.request
        if request.path.startswith("/console") and self.console:
            return await self.console(exchange)
        # A POST to any other path is a call of the API.
        if request.method != "POST":
            if self.folder and request.path.startswith(_LINKS):
                return await payload_links.answer(self.folder, exchange)
            if self.monitor and (request.method, request.path) in monitoring.ROUTES:
                return await self.monitor.answer(request)
        if failure := await exchange.read_body():
            return error_response(request, failure)
        response = await self.service.handle(request, on_disconnect=exchange.hung_up)
        if self.monitor:
            self.monitor.count(response)
        return response
