"""Building the service twice: for the endpoint that takes keys, and for the IAM endpoint."""

import os
from functools import partial
from random import Random

import boto3

from rowq.access import AccessKey, KeyAuthenticator, Registry, RoleAuthenticator
from rowq.access.aws_secrets import AdminKey, root_in_secret
from rowq.access.encryption import Encryption
from rowq.access.principal_ids import PrincipalIds
from rowq.engine import Engine
from rowq.jobs.move_executions import MoveExecutions
from rowq.protocol import Service
from rowq.pump.consumers import Consumers
from rowq.store.payloads.s3 import S3Payloads
from rowq.webhooks import AddressPolicy, Webhooks


def for_keys_and_roles(engine: Engine, session: boto3.Session) -> tuple[Service, Service]:
    region, clock = os.environ["AWS_REGION"], engine.clock
    admin_key = AdminKey(os.environ["ROWQ_ADMIN_KEY_SECRET"], session, clock)
    read_root = root_in_secret(os.environ["ROWQ_KEY_ROOT_SECRET"], session, clock)
    registry = Registry(engine, read_root, PrincipalIds(session).find)
    service = partial(
        Service,
        engine,
        account=os.environ["ROWQ_ACCOUNT"],
        region=region,
        registry=registry,
        run_move=MoveExecutions(engine, session, os.environ["ROWQ_REDRIVE_MACHINE"]).start,
        payloads=S3Payloads(os.environ["ROWQ_BUCKET"], session),
        webhooks=Webhooks(
            engine, read_root, AddressPolicy.from_environment(), Consumers(engine, Random())
        ),
        check_kms_key=Encryption(os.environ.get("ROWQ_ENCRYPTION_KEY", ""), session).check,
    )

    async def find_key(key_id: str) -> AccessKey | None:
        return await registry.keys.find(key_id) or await admin_key.find(key_id)

    return (
        service(KeyAuthenticator(find_key, clock, region=region)),
        service(RoleAuthenticator(registry.grants)),
    )
