"""Finds the service and the credentials that `connect`'s arguments and the environment name."""

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import boto3
import botocore.session

from rowq.access import AccessKey, is_this_machine
from rowq.client.endpoint import Endpoint
from rowq.client.errors import ConfigurationError
from rowq.client.stacks import Stack, as_configuration_error
from rowq.store import Table
from rowq.store.resources import Resources

if TYPE_CHECKING:
    from rowq.client.direct import DirectTransport

LOCAL_ENDPOINT = "http://127.0.0.1:9324"

# On loopback the local server requires a signature, but accepts any key.
_ANY_KEY = AccessKey("local", "local")
_ANY_REGION = "us-east-1"
_AWS_HOST = re.compile(r"\.(?:execute-api|lambda-url)\.([a-z0-9-]+)\.(?:amazonaws\.com|on\.aws)")


def locate(
    endpoint_url: str | None,
    *,
    stack: str | None,
    key: str | None,
    role: bool,
    admin: bool,
    direct: bool,
    profile: str | None,
    region: str | None,
    session: boto3.Session | None,
) -> "Endpoint | DirectTransport":
    """This blocks, because it reads AWS's settings and may call AWS."""
    if session is not None and (profile or region):
        raise ConfigurationError("A session has its own profile and region. Give it, or them.")
    if direct:
        if endpoint_url is not None or key is not None or admin:
            raise ConfigurationError("A direct client takes no endpoint and no key.")
        with as_configuration_error("Cannot open the tables"):
            return _direct(
                stack, session or boto3.Session(profile_name=profile, region_name=region)
            )
    endpoint_url, stack = destination(endpoint_url, stack)
    access_key = _chosen_key(key, role=role, admin=admin)
    if admin and stack is None:
        raise ConfigurationError("The admin key is found through a stack. Name the stack.")
    with as_configuration_error("Cannot use the AWS settings"):
        if stack is None and not role and is_this_machine(_host(endpoint_url)):
            access_key, session = access_key or _ANY_KEY, _blank_session()
        session = session or boto3.Session(profile_name=profile, region_name=region)
        if stack is not None:
            deployed = Stack(stack, session)
            access_key = deployed.admin_key() if admin else access_key
            endpoint_url = deployed.output("Endpoint" if access_key else "IamEndpoint")
        if access_key is None and session.get_credentials() is None:
            raise ConfigurationError(
                f"{endpoint_url} needs a key (set ROWQ_KEY=id:secret) or AWS credentials."
            )
        in_host = _AWS_HOST.search(_host(endpoint_url))
        region = region or (in_host[1] if in_host else session.region_name) or _ANY_REGION
        return Endpoint(endpoint_url, session=session._session, region=region, key=access_key)


def destination(endpoint_url: str | None, stack: str | None) -> tuple[str, str | None]:
    """Return the endpoint and the stack. The endpoint applies only if the stack is None."""
    if endpoint_url is None and stack is None:
        endpoint_url, stack = os.environ.get("ROWQ_ENDPOINT_URL"), os.environ.get("ROWQ_STACK")
    if endpoint_url is not None and stack is not None:
        raise ConfigurationError("Give an endpoint URL or a stack, not both.")
    # An empty value is probably an unset variable, so it must not select the local server.
    if "" in (endpoint_url, stack):
        raise ConfigurationError("The endpoint URL or the stack's name is empty.")
    return endpoint_url or LOCAL_ENDPOINT, stack


def _direct(stack: str | None, session: boto3.Session) -> "DirectTransport":
    # Importing this loads the service models, which would slow the start of an HTTP client.
    from rowq.client.direct import on_tables

    if stack is None and "ROWQ_QUEUES_TABLE" in os.environ:
        resources, account = Resources.from_environment(), os.environ.get("ROWQ_ACCOUNT")
        url_base = os.environ.get("ROWQ_URL_BASE", LOCAL_ENDPOINT)
    elif stack := os.environ.get("ROWQ_STACK") if stack is None else stack:
        deployed = Stack(stack, session)
        tables = {table: deployed.output(f"{table.title()}Table") for table in Table}
        resources, account = Resources(tables, deployed.output("Bucket")), None
        url_base = deployed.output("Endpoint")
    else:
        raise ConfigurationError(
            "A direct client needs a stack's name, or the variables that grant_direct_access sets."
        )
    account = account or session.client("sts").get_caller_identity()["Account"]
    return on_tables(resources, session, url_base=url_base, account=account)


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise ConfigurationError(f"The endpoint must be a URL such as {LOCAL_ENDPOINT}, not {url!r}.")


def _chosen_key(key: str | None, *, role: bool, admin: bool) -> AccessKey | None:
    if (key is not None) + role + admin > 1:
        raise ConfigurationError("Call with one of a key, the role and the admin key.")
    text = os.environ.get("ROWQ_KEY") if key is None and not (role or admin) else key
    if text is None:
        return None
    key_id, _, secret = text.partition(":")
    try:
        return AccessKey(key_id, secret)
    except ValueError as error:
        source = "ROWQ_KEY" if key is None else "The key"
        raise ConfigurationError(f"{source} must be id:secret, where {error}.") from None


def _blank_session() -> boto3.Session:
    """A session that ignores AWS profiles, so a broken one cannot affect local use."""
    ignored = {
        "profile": (None, None, None, None),
        "config_file": (None, None, os.devnull, None),
        "credentials_file": (None, None, os.devnull, None),
    }
    return boto3.Session(botocore_session=botocore.session.Session(ignored))
