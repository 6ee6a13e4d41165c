"""Uploads and downloads by signed link, as on S3. The link's signature is the only credential."""

import logging
import os
from collections.abc import AsyncIterator

from rowq.protocol import Response
from rowq.store.payloads import Payload
from rowq_server.http import FILE_CHUNK_BYTES, FileResponse, Incoming
from rowq_server.payload_folder import PayloadFolder, PayloadMismatch

# A browser must never render a payload as a page of this origin.
_HEADERS = {"content-type": "application/octet-stream", "x-content-type-options": "nosniff"}

log = logging.getLogger(__name__)


async def handle(folder: PayloadFolder, incoming: Incoming) -> Response | FileResponse:
    request = incoming.request
    payload = Payload.at_key(request.path.removeprefix("/"))
    if payload is None or not folder.is_valid_link(request.method, payload, request.query):
        return _error_response(403, "The link is wrong, or has expired.")
    if request.method == "PUT":
        return await _upload(folder, payload, incoming)
    if (file := folder.open(payload)) is None:
        return _error_response(404, "There is no such payload.")
    return FileResponse(200, _HEADERS, os.fstat(file.fileno()).st_size, file)


async def _upload(folder: PayloadFolder, payload: Payload, incoming: Incoming) -> Response:
    try:
        await folder.store(payload, _chunks(incoming))
    except PayloadMismatch:
        return _error_response(
            400, "The bytes do not have the size and the checksum that were announced."
        )
    except OSError as error:
        log.warning("An upload failed in storage: %r", error)
        return _error_response(507, "The server could not store the payload. Is its disk full?")
    return Response(200, {}, b"")


async def _chunks(incoming: Incoming) -> AsyncIterator[bytes]:
    """Yield the body in large chunks. They end early if the client disconnects."""
    chunk = bytearray()
    while data := await incoming.read():
        chunk += data
        if len(chunk) >= FILE_CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _error_response(status: int, text: str) -> Response:
    body = f"<Error><Message>{text}</Message></Error>".encode()
    return Response(status, {"content-type": "application/xml"}, body)
