"""A queue's webhook."""

import re
import string
from collections.abc import Mapping
from typing import cast

from aws_cdk import Duration, Names, Token
from aws_cdk import aws_secretsmanager as secrets
from constructs import Construct

from rowq.engine import InvalidParameterValue
from rowq.webhooks.settings import CONCURRENCY, TIMEOUT_S, WebhookSettings
from rowq_cdk.base_queue import BaseQueue
from rowq_cdk.service.provisioning import webhook_secrets_prefix

# This many letters and digits are valid base64, of 36 bytes.
SECRET_CHARACTERS = 48
_CREDENTIAL_HEADER = re.compile("auth|cookie|key|password|secret|token", re.IGNORECASE)
_ANY_URL = "https://example.com"


class Webhook(Construct):
    """Posts each of the queue's messages to `url`. `secret` holds the signing secret.

    Text is written in the template. So give the URL or a header as a Secrets Manager secret if it
    must stay private, with a name that starts `rowq/DEPLOYMENT/webhooks/`. Secrets are read when
    this resource changes: to have them read again, change `revision`.
    """

    queue: BaseQueue

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        queue: BaseQueue,
        url: str | secrets.ISecret,
        timeout: Duration | None = None,
        max_concurrency: int = CONCURRENCY,
        headers: Mapping[str, str | secrets.ISecret] | None = None,
        secret: secrets.ISecret | None = None,
        revision: int = 1,
    ) -> None:
        if isinstance(secret, str):
            raise TypeError("secret must be a Secrets Manager secret, as text is not private.")
        if not isinstance(timeout, Duration | None):
            raise TypeError("timeout must be a Duration, such as Duration.seconds(120).")
        timeout_s = cast(int, timeout.to_seconds()) if timeout else TIMEOUT_S
        headers = headers or {}
        _check(url, timeout_s, max_concurrency, headers)
        for other in scope.node.root.node.find_all():
            if isinstance(other, Webhook) and other.queue is queue:
                raise ValueError(f"A queue has one webhook, and this one has {other.node.path}.")
        super().__init__(scope, construct_id)
        self.queue = queue
        self._prefix = webhook_secrets_prefix(queue.service.deployment)
        self.secret = secret or secrets.Secret(
            self,
            "Secret",
            secret_name=self._prefix + Names.unique_resource_name(self, separator="-"),
            description="The secret with which rowq signs the requests of a webhook",
            generate_secret_string=secrets.SecretStringGenerator(
                password_length=SECRET_CHARACTERS, exclude_characters=string.punctuation
            ),
        )
        settings = {
            "queue": queue.queue_name,
            "url": self._value(url),
            "timeout_s": timeout_s,
            "max_concurrency": max_concurrency,
            "headers": {name: self._value(value) for name, value in headers.items()},
            "secret": self._value(self.secret),
            "revision": revision,
        }
        resource = queue.service.declare(self, "Resource", kind="Webhook", settings=settings)
        resource.node.add_dependency(*queue.resources)

    def _value(self, given: str | secrets.ISecret) -> str | dict[str, str]:
        if isinstance(given, str):
            return given
        name = given.secret_name
        is_known = not (Token.is_unresolved(name) or Token.is_unresolved(self._prefix))
        if is_known and not name.startswith(self._prefix):
            raise ValueError(f"rowq can read only secrets named {self._prefix}*, and not {name}.")
        return {"secret": given.secret_full_arn or name}


def _check(
    url: str | secrets.ISecret,
    timeout_s: int,
    max_concurrency: int,
    headers: Mapping[str, str | secrets.ISecret],
) -> None:
    """Secrets and unresolved tokens are validated at deployment instead."""

    def known(value: object, stand_in: str) -> str:
        return value if isinstance(value, str) and not Token.is_unresolved(value) else stand_in

    for name, value in headers.items():
        if isinstance(value, str) and _CREDENTIAL_HEADER.search(name):
            raise ValueError(
                f"The header {name} would be readable in the template. Give a Secrets Manager "
                "secret as its value."
            )
    settings = WebhookSettings(
        url=known(url, _ANY_URL),
        timeout_s=TIMEOUT_S if Token.is_unresolved(timeout_s) else timeout_s,
        max_concurrency=CONCURRENCY if Token.is_unresolved(max_concurrency) else max_concurrency,
        headers={name: known(value, "x") for name, value in headers.items()},
    )
    try:
        settings.check()
    except InvalidParameterValue as error:
        raise ValueError(str(error)) from None
