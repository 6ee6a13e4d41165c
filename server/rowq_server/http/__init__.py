"""HTTP and TLS, served by uvicorn, with limits on what clients can make the server hold."""

from rowq_server.http.handler import FILE_CHUNK_BYTES, FileResponse, Handler, Incoming
from rowq_server.http.listener import endpoint_of, listen, load_certificate, url_of
from rowq_server.http.server import MAX_CONNECTIONS, HttpServer
