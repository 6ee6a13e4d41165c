"""Builds, signs and parses an endpoint's HTTP requests. Each style sends them in its own way."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from botocore import exceptions
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest, create_request_object, prepare_request_dict
from botocore.credentials import Credentials
from botocore.handlers import add_recursion_detection_header
from botocore.loaders import Loader
from botocore.model import OperationModel, ServiceModel
from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from botocore.session import Session
from botocore.utils import get_environ_proxies, validate_region_name

from rowq import __version__
from rowq.access import AccessKey, is_this_machine
from rowq.client import errors
from rowq.client.transport import Members

MODELS = Path(__file__).parent.parent / "models"

CONNECT_TIMEOUT_S = 5
# This is longer than API Gateway's own timeout, and so longer than any long poll.
READ_TIMEOUT_S = 35
MAX_CONNECTIONS = 128

NETWORK_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)

_URL_CREDENTIALS = re.compile(r"://\S*@")
_SERIALIZER: Any = create_serializer("json")
_PARSER: Any = create_parser("json")


class Response(NamedTuple):
    status: int
    # Its names are not case-sensitive.
    headers: Mapping[str, str]
    body: bytes


class Endpoint:
    """Signs with `key` or, without one, with the session's credentials for the IAM endpoint."""

    def __init__(self, url: str, *, session: Session, region: str, key: AccessKey | None) -> None:
        validate_region_name(region)
        self.url, self.region, self.key = url, region, key
        self._credentials = Credentials(key.id, key.secret) if key else session.get_credentials()
        host = urlsplit(url).hostname or ""
        self._local = is_this_machine(host)
        # A role signs for the AWS service that checks its signature.
        self._role_service = "lambda" if ".lambda-url." in host else "execute-api"
        self._operations = _operations()
        # Through a proxy, a loopback address would mean the proxy's machine.
        self.proxies: dict[str, str] = {} if self._local else get_environ_proxies(url)
        self.ca_bundle: str | None = session.get_config_variable("ca_bundle") or os.environ.get(
            "REQUESTS_CA_BUNDLE"
        )

    def request(self, action: str, members: Members) -> AWSRequest:
        if action not in self._operations:
            raise errors.InvalidRequest(f"The API has no action {action}.", "InvalidAction")
        try:
            parts = _SERIALIZER.serialize_to_request(members, self._operations[action])
        except exceptions.ParamValidationError as error:
            raise errors.InvalidRequest(" ".join(str(error).splitlines())) from None
        # In a Lambda function, this passes the invocation's X-Ray trace on to the message.
        add_recursion_detection_header(parts)
        prepare_request_dict(parts, self.url, user_agent=f"rowq/{__version__}")
        request: AWSRequest = create_request_object(parts)
        return request

    def sign(self, request: AWSRequest) -> None:
        """Without a key this can block, because the role's credentials may need a refresh."""
        try:
            if self._credentials is None:
                raise exceptions.NoCredentialsError
            frozen = self._credentials.get_frozen_credentials()
        except NETWORK_ERRORS as error:
            raise errors.Unavailable(f"Cannot refresh the AWS credentials: {error}") from error
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise errors.ConfigurationError(f"Cannot call {self.url}: {error}") from error
        SigV4Auth(frozen, "sqs" if self.key else self._role_service, self.region).add_auth(request)

    def result(self, action: str, members: Members, response: Response) -> Members:
        """Return the response's members, or raise its error."""
        status, headers, body = response
        # Any web server can return 200, which must not be mistaken for a successful call.
        if status < 300 and "x-amz-json" not in headers.get("content-type", ""):
            raise errors.ConfigurationError(f"{self.url} did not answer as rowq does. Check it.")
        parsed: Members = _PARSER.parse(
            {"status_code": status, "headers": headers, "body": body},
            self._operations[action].output_shape,
        )
        if status < 300:
            del parsed["ResponseMetadata"]
            return parsed
        code, text = (parsed.get("Error", {}).get(part) or "" for part in ("Code", "Message"))
        # If a response has no error code, botocore uses its HTTP status as the code.
        if not code or code.isdigit():
            raise self._from_gateway(status, text)
        raise errors.from_service(code, text, members.get("QueueUrl") or members.get("QueueName"))

    def no_answer(self, error: Exception) -> errors.Unavailable:
        advice = "Is `rowq serve` running?" if self._local else "Check the URL and the network."
        reason = _URL_CREDENTIALS.sub("://", str(error)) or type(error).__name__
        return errors.Unavailable(f"No answer from {self.url}. {advice} ({reason})")

    def _from_gateway(self, status: int, text: str) -> errors.RowqError:
        summary = f"{self.url} answered {status} {text[:200]!r}."
        if status == 429 or status >= 500:
            return errors.Unavailable(f"{summary} Try again.")
        if status in (401, 403) and self._role_service == "lambda":
            return errors.AccessDenied(
                f"{summary} A function URL takes only roles. The role needs "
                "lambda:InvokeFunctionUrl and lambda:InvokeFunction on the stack's ApiFunctionArn."
            )
        if status in (401, 403):
            return errors.AccessDenied(
                f"{summary} A key goes to the stack's Endpoint. A role goes to its IamEndpoint, "
                "and needs execute-api:Invoke there."
            )
        if status == 413:
            return errors.InvalidRequest(f"{summary} Send less at once.")
        return errors.ConfigurationError(f"{summary} Is that a rowq endpoint?")


@cache
def _operations() -> dict[str, OperationModel]:
    loader = Loader([str(MODELS)])
    models = [
        ServiceModel(loader.load_service_model(name, "service-2")) for name in ("sqs", "rowq")
    ]
    return {name: model.operation_model(name) for model in models for name in model.operation_names}
