"""Uploads and downloads large payloads through signed links, as streams. All of this blocks."""

import hashlib
import io
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.exceptions import BotoCoreError, ClientError
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies
from urllib3.exceptions import HTTPError

from rowq.access import is_this_machine
from rowq.client.errors import InvalidRequest, PayloadDamaged, Refused, Unavailable
from rowq.client.transport import Members
from rowq.store.payloads import MAX_PAYLOAD_BYTES, Payload, Pointer

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


# A file is read from its current position to its end.
Source = bytes | os.PathLike[str] | IO[bytes]

ATTEMPTS = 3
PAUSE_S = 0.2
CHUNK_BYTES = 1024**2
# The connect and read timeouts. An upload gets its response only once all of it is on disk.
TIMEOUTS_S = (30, 300)

_ALREADY_THERE = 412
# S3 returns 409 while an earlier attempt at the same upload is still finishing.
_RETRYABLE = (408, 409, 429, 500, 502, 503, 504)


class Upload:
    """A payload that has been measured. `members` asks for a link, and `put` uploads to that."""

    def __init__(self, source: Source) -> None:
        with ExitStack() as resources:
            self._file = file = resources.enter_context(_rereadable(source))
            self._start = file.tell()
            size_bytes = file.seek(0, os.SEEK_END) - self._start
            if not 1 <= size_bytes <= MAX_PAYLOAD_BYTES:
                raise InvalidRequest(f"A payload has from 1 to {MAX_PAYLOAD_BYTES} bytes.")
            self._rewind()
            digest = hashlib.sha256()
            while chunk := file.read(CHUNK_BYTES):
                digest.update(chunk)
            self.members: Members = {"Size": size_bytes, "Sha256": digest.hexdigest()}
            self.close = resources.pop_all().close

    def put(self, link: Members) -> None:
        request = AWSRequest("PUT", link["Url"], link["Headers"], data=self._file)
        with closing(http_session(link["Url"])) as session:
            _transfer(session, request, self._rewind)

    def _rewind(self) -> None:
        self._file.seek(self._start)


def download(body: str, url: str) -> IO[bytes]:
    with ExitStack() as resources:
        session = resources.enter_context(closing(http_session(url)))
        response = _transfer(session, AWSRequest("GET", url, stream_output=True))
        return _verified(response.raw, body, resources.pop_all())


def open_without_link(body: str, s3: "S3Client | None") -> IO[bytes]:
    """Open an ordinary body, or read a pointer's object with the caller's own client."""
    if (pointer := Pointer.in_body(body)) is None:
        return io.BytesIO(body.encode())
    if s3 is None:
        raise InvalidRequest(
            f"The message points into the bucket {pointer.bucket}, where rowq did not put it. "
            "If you trust its sender, read it with your own rights: open(s3=client)."
        )
    return _verified(_read_with_client(s3, pointer), body, ExitStack())


def load_json(file: IO[bytes]) -> Any:
    with file:
        return json.load(file)


def _verified(stream: IO[bytes], body: str, resources: ExitStack) -> IO[bytes]:
    """Only a payload that rowq stores has a checksum."""
    if (payload := Payload.in_body(body)) is None:
        return stream
    resources.callback(stream.close)
    return io.BufferedReader(_VerifyingReader(stream, payload, resources), CHUNK_BYTES)


class _VerifyingReader(io.RawIOBase):
    """Returns the last chunk only if the whole download matches the payload's checksum."""

    def __init__(self, stream: IO[bytes], payload: Payload, resources: ExitStack) -> None:
        self._stream, self._payload, self._resources = stream, payload, resources
        self._digest = hashlib.sha256()
        self._left_bytes = payload.size_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted_bytes = min(len(buffer), self._left_bytes, CHUNK_BYTES)
        try:
            chunk = self._stream.read(wanted_bytes) if wanted_bytes else b""
        except (HTTPError, BotoCoreError) as error:
            raise Unavailable(f"The download broke off ({type(error).__name__}).") from None
        self._digest.update(chunk)
        self._left_bytes -= len(chunk)
        ended = not self._left_bytes or (wanted_bytes and not chunk)
        if ended and self._digest.hexdigest() != self._payload.sha256:
            raise PayloadDamaged("The payload does not match its checksum. Discard what was read.")
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(CHUNK_BYTES), b""))

    def close(self) -> None:
        self._resources.close()
        super().close()


@contextmanager
def _rereadable(source: Source) -> Iterator[IO[bytes]]:
    """Give a seekable file. It is read once for the checksum, and again for the upload."""
    if isinstance(source, bytes):
        yield io.BytesIO(source)
    elif isinstance(source, os.PathLike):
        with Path(source).open("rb") as file, _rereadable(file) as rereadable:
            yield rereadable
    elif not hasattr(source, "read") or source.read(0) != b"":
        raise InvalidRequest(
            f"A payload is bytes, a Path or a binary file, not {type(source).__name__}."
        )
    elif hasattr(source, "seekable") and source.seekable():
        yield source
    else:
        with tempfile.TemporaryFile() as spool:
            while spool.tell() <= MAX_PAYLOAD_BYTES and (chunk := source.read(CHUNK_BYTES)):
                spool.write(chunk)
            spool.seek(0)
            yield spool


def http_session(url: str, timeouts_s: tuple[int, int] = TIMEOUTS_S) -> URLLib3Session:
    return URLLib3Session(
        verify=os.environ.get("AWS_CA_BUNDLE") or True,  # type: ignore[arg-type]
        proxies={} if is_this_machine(urlsplit(url).hostname or "") else get_environ_proxies(url),
        timeout=timeouts_s,  # type: ignore[arg-type]
    )


def _transfer(
    session: URLLib3Session, request: AWSRequest, rewind: Callable[[], object] = lambda: None
) -> AWSResponse:
    """Errors never quote the link, because anyone who has it can use it."""
    host = urlsplit(str(request.url)).netloc
    for attempt in range(ATTEMPTS):
        time.sleep(PAUSE_S * attempt)
        rewind()
        try:
            response: AWSResponse = session.send(request.prepare())
            if response.status_code in (200, _ALREADY_THERE):
                return response
            reason = f"it answered {response.status_code} {_reason(response)}"
        except (HTTPError, BotoCoreError) as error:
            reason = type(error).__name__
            continue
        if response.status_code not in _RETRYABLE:
            raise Refused(f"{host} refused to transfer the payload: {reason}")
    failure = Unavailable(f"The payload could not be transferred with {host}: {reason}")
    failure.uncertain = False  # No message has been touched.
    raise failure


def _reason(response: AWSResponse) -> str:
    """Return only S3's message, because the rest of its response may contain the signature."""
    found = re.search(r"<Message>([^<]{1,200})", response.text)
    return found[1] if found else ""


def _read_with_client(s3: "S3Client", pointer: Pointer) -> IO[bytes]:
    try:
        return cast(IO[bytes], s3.get_object(Bucket=pointer.bucket, Key=pointer.key)["Body"])
    except ClientError as error:
        raise Refused(f"Cannot read the payload: {error}") from error
    except BotoCoreError as error:
        raise Unavailable(f"Cannot read the payload: {error}") from error
