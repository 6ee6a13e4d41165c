"""A key for an SQS client that cannot use a role."""

import json
from collections.abc import Mapping, Sequence

from aws_cdk import Names, Token
from aws_cdk import aws_secretsmanager as secrets
from constructs import Construct

from rowq.access.issued_keys import MAX_NAME_CHARACTERS
from rowq.access.scopes import TOPIC_RIGHTS, Right, Scope
from rowq.engine import InvalidParameterValue
from rowq_cdk.base_queue import BaseQueue
from rowq_cdk.base_service import BaseService
from rowq_cdk.service.provisioning import key_secrets_prefix
from rowq_cdk.topic import BaseTopic


class Key(Construct):
    """`secret` holds `{"id": "...", "secret": "..."}`. Removing the construct revokes the key.

    Each right takes queues or topics, their names, and prefixes that end in `*`.
    """

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        service: BaseService,
        send: Sequence[BaseQueue | str] = (),
        consume: Sequence[BaseQueue | str] = (),
        admin: Sequence[BaseQueue | str] = (),
        publish: Sequence[BaseTopic | str] = (),
        subscribe: Sequence[BaseTopic | str] = (),
        topic_admin: Sequence[BaseTopic | str] = (),
    ) -> None:
        rights: dict[Right, Sequence[BaseQueue | BaseTopic | str]] = {
            Right.SEND: send,
            Right.CONSUME: consume,
            Right.ADMIN: admin,
        }
        on_topics = zip(TOPIC_RIGHTS, (publish, subscribe, topic_admin), strict=True)
        # A key with no right on a topic keeps the settings that an earlier release gave it.
        rights |= {right: topics for right, topics in on_topics if topics}
        if any(isinstance(queues, str) for queues in rights.values()):
            raise TypeError("Rights such as send, consume and admin each take a list.")
        if not any(rights.values()):
            raise ValueError("A key needs a right: give it send, consume, admin or one on a topic.")
        super().__init__(scope, construct_id)
        name = Names.unique_resource_name(self, max_length=MAX_NAME_CHARACTERS, separator="-")
        secret = secrets.Secret(
            self,
            "Secret",
            secret_name=key_secrets_prefix(service.deployment) + name,
            description=f"A key of the rowq deployment {service.deployment}",
            # Until the key is delivered, the secret holds a placeholder that grants nothing.
            generate_secret_string=secrets.SecretStringGenerator(
                secret_string_template=json.dumps({"id": ""}), generate_string_key="secret"
            ),
        )
        patterns = {
            right.value: [_name(each) for each in queues] for right, queues in rights.items()
        }
        _check(patterns)
        settings = {"name": name, "secret": secret.secret_arn, "scope": patterns}
        delivery = service.declare(self, "Resource", kind="Key", settings=settings)
        # The ARN comes from the custom resource, so users of the secret wait until it holds the
        # key.
        self.secret = secrets.Secret.from_secret_complete_arn(self, "Delivered", delivery.ref)


def _name(resource: BaseQueue | BaseTopic | str) -> str:
    if isinstance(resource, str):
        return resource
    return resource.topic_name if isinstance(resource, BaseTopic) else resource.queue_name


def _check(patterns: Mapping[str, Sequence[str]]) -> None:
    known = {
        right: [each for each in listed if not Token.is_unresolved(each)]
        for right, listed in patterns.items()
    }
    try:
        Scope.of(known)
    except InvalidParameterValue as error:
        raise ValueError(str(error)) from None
