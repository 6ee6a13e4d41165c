"""Answering a payload's link as S3 would. The link's signature is the only credential."""

import logging
import os
from collections.abc import AsyncIterator

from rowq.protocol import Response
from rowq.store.payloads import Payload
from rowq_server.exchange import PIECE_BYTES, Exchange, Stream
from rowq_server.payload_folder import PayloadFolder, WrongBytes

# A payload is never a page of this origin, whatever it holds.
_HEADERS = {"content-type": "application/octet-stream", "x-content-type-options": "nosniff"}

log = logging.getLogger(__name__)


async def answer(folder: PayloadFolder, exchange: Exchange) -> Response | Stream:
    request = exchange.request
    payload = Payload.at_key(request.path.removeprefix("/"))
    if payload is None or not folder.permits(request.method, payload, request.query):
        return _refusal(403, "The link is wrong, or has expired.")
    if request.method == "PUT":
        return await _upload(folder, payload, exchange)
    if (file := folder.open(payload)) is None:
        return _refusal(404, "There is no such payload.")
    return Stream(200, _HEADERS, os.fstat(file.fileno()).st_size, file)


async def _upload(folder: PayloadFolder, payload: Payload, exchange: Exchange) -> Response:
    try:
        await folder.store(payload, _chunks(exchange))
    except WrongBytes:
        return _refusal(400, "The bytes do not have the size and the checksum that were announced.")
    except OSError as error:
        log.warning("An upload failed in storage: %r", error)
        return _refusal(507, "The server could not store the payload. Is its disk full?")
    return Response(200, {}, b"")


async def _chunks(exchange: Exchange) -> AsyncIterator[bytes]:
    """They end early if the caller hangs up."""
    chunk = bytearray()
    while piece := await exchange.read():
        chunk += piece
        if len(chunk) >= PIECE_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _refusal(status: int, text: str) -> Response:
    body = f"<Error><Message>{text}</Message></Error>".encode()
    return Response(status, {"content-type": "application/xml"}, body)
