"""A webhook's URL, and the rule for which addresses may be posted to."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from rowq.engine import InvalidParameterValue

Address = IPv4Address | IPv6Address

MAX_URL_CHARACTERS = 2_048
ALLOW_VARIABLE = "ROWQ_WEBHOOK_ALLOW"
LOOPBACK = ("127.0.0.0/8", "::1")

_PORTS = {"http": 80, "https": 443}
# A resolver reads a name whose last label is a number, such as `0x7f.1`, as an address.
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?!(?:\d+|0x[0-9a-f]*)\.?$)[a-z0-9_-]{1,63}\.?")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# An IPv6-only network reaches IPv4 hosts through this prefix.
_NAT64 = IPv6Network("64:ff9b::/96")
# Some versions of Python call these global. Several are tunnels that can lead to any IPv4 address.
_NOT_PUBLIC = [
    ip_network(each)
    for each in (
        "168.63.129.16/32",  # Azure's agent
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "2001::/23",  # protocol assignments, including Teredo
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
]
_ADVICE = (
    "The operator can allow it, with --webhook-allow on a server or webhook_allow on a Service."
)


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str
    port: int
    # The path and the query, which may hold a secret.
    target: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Url":
        """No error quotes the URL."""
        if not (len(text) <= MAX_URL_CHARACTERS and re.fullmatch(r"[!-\[\]-~]+", text)):
            raise _invalid(
                f"It must be at most {MAX_URL_CHARACTERS} ASCII characters, with no space or "
                "backslash. Percent-encode the path, and give the host in its xn-- form."
            )
        try:
            parts = urlsplit(text)
            host, port = parts.hostname or "", parts.port
        except ValueError:
            raise _invalid("Its host or its port is malformed.") from None
        if parts.scheme not in _PORTS:
            raise _invalid("It must start with https:// or http://.")
        if "@" in parts.netloc:
            raise _invalid("It must hold no user or password. Use an Authorization header.")
        if port == 0 or "%" in host or not (_literal(host) or _NAME.fullmatch(host)):
            raise _invalid("Its host or its port is malformed.")
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return cls(parts.scheme, host, port or _PORTS[parts.scheme], target)

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        """The part of the URL that may be shown."""
        return f"{self.scheme}://{self.authority}"


class AddressPolicy:
    """Allows HTTPS to public addresses, and HTTP or HTTPS to whatever the operator has listed.

    An entry is an address, a network such as `10.0.0.0/8`, a host name, or `*.` and a domain.
    """

    def __init__(self, allowed: Iterable[str] = ()) -> None:
        self._networks: list[IPv4Network | IPv6Network] = []
        self._names: list[str] = []
        for entry in allowed:
            try:
                self._networks.append(ip_network(entry))
            except ValueError:
                if not _NAME.fullmatch(entry.lower().removeprefix("*.")):
                    raise ValueError(
                        f"{entry!r} is not an address, a network such as 10.0.0.0/8, or a host "
                        "name such as app.internal or *.internal."
                    ) from None
                self._names.append(entry.lower().rstrip("."))

    @classmethod
    def from_environment(cls) -> "AddressPolicy":
        return cls(os.environ.get(ALLOW_VARIABLE, "").split())

    def allows(self, url: Url, address: Address) -> bool:
        """Whether to connect to this address, to which the URL's host has resolved."""
        address = _unwrapped(address)
        if any(address in network for network in self._networks):
            return True
        if self._lists_name(url.host):
            # Whoever controls the name must still not reach a cloud's metadata service.
            return not (address.is_link_local or address == IPv6Address("fd00:ec2::254"))
        return url.scheme == "https" and _is_public(address)

    def check(self, url: Url) -> None:
        """Reject a URL that is sure to be refused. A name is resolved only at each connection."""
        is_localhost = f".{url.host.rstrip('.')}".endswith(".localhost")
        if address := _literal("127.0.0.1" if is_localhost else url.host):
            is_possible = self.allows(url, address)
        else:
            has_networks = any(not each.is_loopback for each in self._networks)
            is_possible = url.scheme == "https" or has_networks or self._lists_name(url.host)
        if not is_possible:
            raise _invalid(refusal(url))

    def _lists_name(self, host: str) -> bool:
        host = host.rstrip(".")
        return any(
            host.endswith(name[1:]) if name.startswith("*.") else host == name
            for name in self._names
        )


def refusal(url: Url) -> str:
    return f"{url.origin} is not HTTPS on a public address. {_ADVICE}"


def _literal(host: str) -> Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        is_isatap = address.packed[8:12] in (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
        if is_isatap or address not in _GLOBAL_UNICAST:
            return False
    is_listed = any(address in network for network in _NOT_PUBLIC)
    return address.is_global and not (address.is_multicast or is_listed)


def _invalid(reason: str) -> InvalidParameterValue:
    return InvalidParameterValue(f"The webhook's URL cannot be used. {reason}")
