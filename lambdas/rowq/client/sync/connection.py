# Generated from ../aio/connection.py by `make generate`. Do not edit.
"""`connect`, which builds a client."""

import boto3

from rowq.client.connection import locate
from rowq.client.endpoint import Endpoint
from rowq.client.sync import transports
from rowq.client.sync.client import Client
from rowq.client.sync.http import HttpTransport


def connect(
    endpoint_url: str | None = None,
    *,
    stack: str | None = None,
    key: str | None = None,
    role: bool = False,
    admin: bool = False,
    direct: bool = False,
    profile: str | None = None,
    region: str | None = None,
    session: boto3.Session | None = None,
) -> Client:
    """Connect to the service at `endpoint_url`, or to the one that `stack` deployed.

    If neither is given, ROWQ_ENDPOINT_URL or ROWQ_STACK is used, and otherwise the local server.
    AWS's own endpoint settings are ignored.

    Requests are signed with `key` ("id:secret"), with the session's AWS identity (`role`), or with
    the stack's admin key from Secrets Manager (`admin`). The default is the key in ROWQ_KEY, and
    otherwise the role. On loopback no credentials are needed.

    A `direct` client uses no endpoint. It works on the tables with the session's AWS identity, and
    supports transactions. Without `stack`, it reads the environment variables that the CDK's
    `grant_direct_access` sets, and otherwise ROWQ_STACK.
    """

    def open_transport() -> transports.Transport:
        found = locate(
            endpoint_url,
            stack=stack,
            key=key,
            role=role,
            admin=admin,
            direct=direct,
            profile=profile,
            region=region,
            session=session,
        )
        return HttpTransport(found) if isinstance(found, Endpoint) else transports.direct(found)

    return Client(transports.opening(open_transport))
