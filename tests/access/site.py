"""One set of queues behind every endpoint: the real function's two, and the local server's two."""

import json
import os
from base64 import b64decode
from random import Random
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

from rowq.access import EVERYTHING, AccessKey, Registry, Request
from rowq.access.issued_keys import fixed_root
from rowq.engine import Engine
from rowq.protocol import Service
from rowq.protocol.actions import BY_NAME
from rowq.pump.consumers import Consumers
from rowq.webhooks import AddressPolicy, Webhooks
from rowq_server.run import authenticator_for
from tests.handlers.events import ACCOUNT, IAM_API_ID, KEY, KEY_API_ID, Context, http_event
from tests.handlers.stand_in import api_handler
from tests.rig.direct import refusal

ROLE_ID = "AROAEXAMPLE"


def queue_arn(name):
    return f"arn:aws:sqs:us-east-1:{ACCOUNT}:{name}"


def role_arn(name):
    return f"arn:aws:iam::{ACCOUNT}:role/{name}"


def session_arn(role, session="task-1", account=ACCOUNT):
    return f"arn:aws:sts::{account}:assumed-role/{role}/{session}"


class Answer(NamedTuple):
    status: int
    members: dict

    @property
    def error(self):
        return self.members.get("__type", "").partition("#")[2].removesuffix("Exception") or None

    @property
    def message(self):
        return self.members["message"]


class Iam:
    """Answers for IAM. Every role and user exists, with ROLE_ID unless `ids` says otherwise."""

    def __init__(self):
        self.ids = {}
        self.error = None

    def answer(self, params, model, **_):
        kind = model.name.removeprefix("Get")
        name = params["body"][f"{kind}Name"]
        principal_id = self.ids.get(name, ROLE_ID)
        if self.error or principal_id is None:
            return refusal(self.error or "NoSuchEntity")
        entity = {"Arn": f"arn:aws:iam::{ACCOUNT}:{kind.lower()}/{name}", f"{kind}Id": principal_id}
        return SimpleNamespace(status_code=200), {kind: entity}


class Counting:
    """A store that counts the calls made to it."""

    def __init__(self, store):
        self._store = store
        self.reads = self.writes = 0

    def __getattr__(self, name):
        self.reads += name in ("get", "range")
        self.writes += name in ("write", "transact")
        return getattr(self._store, name)


class Site:
    """Its function and its local servers share a store, and no cache of keys or grants."""

    def __init__(self, store, clock, loop, session, secret, environment):
        self.store = Counting(store)
        self.engine = engine = Engine(self.store, clock=clock)
        self.run = loop.run_until_complete
        self._environment = environment = {
            "ROWQ_DEPLOYMENT": "staging",
            "ROWQ_ACCOUNT": ACCOUNT,
            "ROWQ_KEY_API_ID": KEY_API_ID,
            "ROWQ_ADMIN_KEY_SECRET": secret.name,
            "ROWQ_KEY_ROOT_SECRET": secret.root_name,
            "ROWQ_BUCKET": "bodies",
            "ROWQ_REDRIVE_MACHINE": f"arn:aws:states:us-east-1:{ACCOUNT}:stateMachine:redrive",
            **environment,
        }
        self._handler = api_handler(engine, loop, session, environment)
        registry = Registry(engine, fixed_root(secret.root))
        self._servers = {
            endpoint: Service(
                engine,
                authenticator_for(key, registry, clock),
                account=ACCOUNT,
                region="us-east-1",
                registry=registry,
                webhooks=Webhooks(
                    engine, fixed_root(secret.root), AddressPolicy(), Consumers(engine, Random(0))
                ),
            )
            for endpoint, key in {"keyed": AccessKey(**KEY, scope=EVERYTHING), "open": None}.items()
        }

    def call(self, action, *, by=KEY, at=None, alter=None, principal_id=ROLE_ID, **members):
        """`by` is a key, the ARN of a caller whom the gateway has verified, or None."""
        is_arn = isinstance(by, str)
        at = at or ("iam" if is_arn else "keys")
        event = http_event(
            headers={"x-amz-target": BY_NAME[action].operation.target},
            body=json.dumps(members).encode(),
            key={"id": "ASIAEXAMPLE", "secret": "iam's own"} if is_arn else by,
            host="localhost" if at in self._servers else "queue.test",
        )
        if at == "iam":
            event["requestContext"]["apiId"] = IAM_API_ID
        if is_arn:
            identity = {"userArn": by, "userId": f"{principal_id}:task-1"}
            event["requestContext"]["authorizer"] = {"iam": identity}
        if alter:
            alter(event)
        if at in self._servers:
            request = Request("POST", "/", "", event["headers"], b64decode(event["body"]), "http")
            response = self.run(self._servers[at].handle(request))
            return Answer(response.status, json.loads(response.body))
        with mock.patch.dict(os.environ, self._environment):
            answer = self._handler(event, Context())
        return Answer(answer["statusCode"], json.loads(answer["body"]))

    def must(self, action, **members):
        answer = self.call(action, **members)
        assert answer.status == 200, answer
        return answer.members

    def key(self, **scope):
        made = self.must("CreateKey", Name="test", Scope=scope)
        return {"id": made["Key"]["KeyId"], "secret": made["Secret"]}

    def role(self, name, **scope):
        """Returns one of its sessions."""
        self.must("AddGrant", PrincipalArn=role_arn(name), Scope=scope)
        return session_arn(name)

    def can_send(self, by, queue="orders", **options):
        answer = self.call("SendMessage", by=by, QueueUrl=queue, MessageBody="hello", **options)
        assert answer.status in (200, 403), answer
        return answer.status == 200
