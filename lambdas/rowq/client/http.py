"""The HTTP transport, which calls an endpoint through botocore."""

import random
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from botocore import exceptions, xform_name
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.loaders import Loader
from botocore.session import Session

from rowq.access import AccessKey, is_this_machine
from rowq.client import errors
from rowq.client.transport import Members

MODELS = Path(__file__).parent.parent / "models"

ATTEMPTS = 3

_CONFIG = Config(
    connect_timeout=5,
    # This is longer than API Gateway's own timeout, and so longer than any long poll.
    read_timeout=35,
    retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
    max_pool_connections=128,
    tcp_keepalive=True,
    # These override the user's AWS settings, which could make botocore reject a custom endpoint or
    # query EC2's metadata service.
    signature_version="v4",
    use_fips_endpoint=False,
    use_dualstack_endpoint=False,
    defaults_mode="legacy",  # type: ignore[arg-type]
)
_NETWORK_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)


class HttpTransport:
    """Signs with `key` or, without one, with the session's credentials for the IAM endpoint."""

    def __init__(self, url: str, *, session: Session, region: str, key: AccessKey | None) -> None:
        self.url, self.region, self.key = url, region, key
        self._session = session
        host = urlsplit(url).hostname or ""
        self._local = is_this_machine(host)
        # A role signs for the AWS service that checks its signature.
        self._role_service = "lambda" if ".lambda-url." in host else "execute-api"
        _add_rowq_model(session)
        self._clients: list[Any] = [
            session.create_client(
                service,
                endpoint_url=url,
                region_name=region,
                aws_access_key_id=key.id if key else None,
                aws_secret_access_key=key.secret if key else None,
                # Through a proxy, a loopback address would mean the proxy's machine.
                config=_CONFIG.merge(Config(proxies={})) if self._local else _CONFIG,
            )
            for service in ("sqs", "rowq")
        ]
        self._methods = {
            action: getattr(client, xform_name(action))
            for client in self._clients
            for action in client.meta.service_model.operation_names
        }
        for client in self._clients:
            client.meta.events.register("needs-retry", _pause_if_throttled)
            if key is None:
                client.meta.events.register("before-sign", self._sign_as_role)

    def __repr__(self) -> str:
        return self.url

    def call(self, action: str, members: Members) -> Members:
        if action not in self._methods:
            raise errors.InvalidRequest(f"The API has no action {action}.", "InvalidAction")
        try:
            result: Members = self._methods[action](**members)
        except exceptions.ClientError as error:
            raise self._error_from_response(dict(error.response), members) from None
        except exceptions.ParamValidationError as error:
            raise errors.InvalidRequest(" ".join(str(error).splitlines())) from None
        except _NETWORK_ERRORS as error:
            advice = "Is `rowq serve` running?" if self._local else "Check the URL and the network."
            raise errors.Unavailable(f"No answer from {self.url}. {advice} ({error})") from error
        except exceptions.BotoCoreError as error:
            raise errors.ConfigurationError(f"Cannot call {self.url}: {error}") from error
        # Any web server can return 200, which must not be mistaken for a successful call.
        headers = result.pop("ResponseMetadata")["HTTPHeaders"]
        if "x-amz-json" not in headers.get("content-type", ""):
            raise errors.ConfigurationError(f"{self.url} did not answer as rowq does. Check it.")
        return result

    def sign(self, request: AWSRequest) -> None:
        """Sign a hand-built request with this transport's credentials."""
        key = self.key
        credentials = Credentials(key.id, key.secret) if key else self._session.get_credentials()
        if credentials is None:
            raise exceptions.NoCredentialsError
        SigV4Auth(credentials, "sqs" if key else self._role_service, self.region).add_auth(request)

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def _sign_as_role(self, request: AWSRequest, **_: object) -> None:
        request.context.setdefault("signing", {})["signing_name"] = self._role_service

    def _error_from_response(self, response: Members, members: Members) -> errors.RowqError:
        code, text = (response["Error"].get(part) or "" for part in ("Code", "Message"))
        metadata = response["ResponseMetadata"]
        # If a response has no error code, botocore uses its HTTP status as the code.
        if code and not code.isdigit():
            queue = members.get("QueueUrl") or members.get("QueueName")
            error = errors.from_service(code, text, queue)
        else:
            error = self._from_gateway(metadata["HTTPStatusCode"], text)
        error.uncertain |= metadata.get("RetryAttempts", 0) > 0
        return error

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


def _add_rowq_model(session: Session) -> None:
    paths = session.get_component("data_loader").search_paths
    if str(MODELS) not in paths:
        # The loader is replaced, because one that has been used has cached its list of services.
        loader = Loader([*paths, str(MODELS)], include_default_search_paths=False)
        session.register_component("data_loader", loader)


def _pause_if_throttled(
    response: tuple[AWSResponse, Members] | None, attempts: int, **_: object
) -> float | None:
    """Return the pause before retrying a 429, which botocore does not see as throttling."""
    if response and response[0].status_code == 429 and attempts < ATTEMPTS:
        return random.uniform(0, attempts)
    return None
