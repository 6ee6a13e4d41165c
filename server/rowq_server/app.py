"""Routes each request to the console, a payload link, monitoring or the SQS API."""

from dataclasses import dataclass

from rowq.protocol import Response, Service, error_response
from rowq.store.payloads import PREFIX
from rowq_server import monitoring, payload_links
from rowq_server.http import FileResponse, Handler, Incoming
from rowq_server.payload_folder import PayloadFolder

_LINKS = f"/{PREFIX}"


@dataclass
class App:
    service: Service
    folder: PayloadFolder | None = None
    console: Handler | None = None
    monitor: monitoring.Monitor | None = None

    async def __call__(self, incoming: Incoming) -> Response | FileResponse:
        request = incoming.request
        if request.path.startswith("/console") and self.console:
            return await self.console(incoming)
        # A POST to any other path is a call of the API.
        if request.method != "POST":
            if self.folder and request.path.startswith(_LINKS):
                return await payload_links.handle(self.folder, incoming)
            if self.monitor and (request.method, request.path) in monitoring.ROUTES:
                return await self.monitor.handle(request)
        if failure := await incoming.read_body():
            return error_response(request, failure)
        response = await self.service.handle(request, on_disconnect=incoming.wait_for_disconnect)
        if self.monitor:
            self.monitor.count(response)
        return response
