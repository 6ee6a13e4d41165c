"""The listening socket, its URL and its TLS certificate."""

import socket
import ssl
from pathlib import Path
from typing import NoReturn

import click

_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # A name that cannot be encoded raises TypeError.
        raise click.ClickException(f"Cannot listen on port {port} of {host}: {error}") from None
    # Connections inherit both options. The last write of a large response must not be delayed.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Without probes, a client that vanished in the middle of a request would stay for ever.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener


def url_of(host: str, port: int, *, tls: bool) -> str:
    scheme = "https" if tls else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def endpoint_of(listener: socket.socket, *, tls: bool) -> str:
    """The URL at which a client on this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    return url_of(_LOOPBACK_FOR_WILDCARD.get(host, host), port, tls=tls)


def load_certificate(certificate: Path, key: Path) -> ssl.SSLContext:
    def reject_encrypted_key() -> NoReturn:
        # OpenSSL would otherwise stop and ask for the passphrase on the terminal.
        raise click.ClickException(f"The TLS key {key} is encrypted. Remove its passphrase.")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, reject_encrypted_key)
    except OSError as error:
        raise click.ClickException(
            f"Cannot use {certificate} and {key} for TLS. They must hold a certificate and its "
            f"own private key, in PEM format: {error}"
        ) from None
    return context
