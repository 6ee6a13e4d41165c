"""IAM grants on a service's storage, whether it is in this app or imported."""

from collections.abc import Mapping, Sequence

from aws_cdk import Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from constructs import Construct

from rowq.store import lifetimes, payloads
from rowq.store.items import Table
from rowq_cdk.service.permissions import allow

READ_ACTIONS = ("GetItem", "Query")
# A transaction needs the action of each of its parts. A part that only checks needs the last one.
WRITE_ACTIONS = ("PutItem", "UpdateItem", "DeleteItem", "ConditionCheckItem")
ITEM_ACTIONS = (*READ_ACTIONS, *WRITE_ACTIONS)

# These partitions of the queues table are protected. The first set holds keys and grants. The
# second holds what templates have declared, including the functions that the pump invokes.
ACCESS_PARTITIONS = ("#keys*", "#grants*")
DECLARED_PARTITIONS = ("#consumers", "#declared#*", "#delivered")
# Any function or direct client may leave a cleanup request for the tick in this partition.
CLEANUP_PARTITION = "#jobs#cleanup"

# The folders of the bucket.
BODIES = [f"{name}/" for name in lifetimes.DAYS]
PAYLOADS = [payloads.PREFIX]
# A payload's lifetime is stored in a tag, which both sending and reading extend.
PAYLOAD_ACTIONS = ("GetObject", "PutObject", "GetObjectTagging", "PutObjectTagging")


class BaseStorage(Construct):
    tables: Mapping[Table, dynamodb.ITable]
    bucket: s3.IBucket

    def __init__(self, scope: Construct, construct_id: str, key: kms.IKey | None) -> None:
        super().__init__(scope, construct_id)
        self.encryption_key = key

    def use_existing(self, tables: Mapping[Table, str], bucket: str) -> None:
        self.tables = {
            kind: dynamodb.Table.from_table_name(self, kind.title(), name)
            for kind, name in tables.items()
        }
        self.bucket = s3.Bucket.from_bucket_name(self, "Bodies", bucket)

    @property
    def environment(self) -> dict[str, str]:
        """The environment variables from which a function finds these resources."""
        names = {f"ROWQ_{kind.name}_TABLE": table.table_name for kind, table in self.tables.items()}
        return {**names, "ROWQ_BUCKET": self.bucket.bucket_name}

    def grant_tables(
        self,
        grantee: iam.IGrantable,
        *,
        tables: Sequence[Table],
        actions: Sequence[str] = ITEM_ACTIONS,
        only: Sequence[str] = (),
        excluding: Sequence[str] = (),
    ) -> None:
        """`only` and `excluding` are patterns of partition keys."""
        patterns = {"ForAllValues:StringLike": only, "ForAllValues:StringNotLike": excluding}
        conditions = {
            test: {"dynamodb:LeadingKeys": list(keys)} for test, keys in patterns.items() if keys
        }
        arns = [self.tables[table].table_arn for table in tables]
        names = [f"dynamodb:{action}" for action in actions]
        allow(grantee, names, *arns, conditions=conditions or None)
        self.grant_key(grantee, through="dynamodb", actions=["Decrypt"])

    def grant_reading(self, grantee: iam.IGrantable, *, tables: Sequence[Table]) -> None:
        """Allow reads of everything in these tables except keys and grants."""
        self.grant_tables(grantee, tables=tables, actions=READ_ACTIONS, excluding=ACCESS_PARTITIONS)

    def grant_writing(
        self,
        grantee: iam.IGrantable,
        *,
        tables: Sequence[Table],
        actions: Sequence[str] = WRITE_ACTIONS,
    ) -> None:
        """Allow writes of everything except keys, grants and what templates have declared."""
        reserved = [*ACCESS_PARTITIONS, *DECLARED_PARTITIONS]
        self.grant_tables(grantee, tables=tables, actions=actions, excluding=reserved)

    def grant_requesting_cleanup(self, grantee: iam.IGrantable) -> None:
        self.grant_tables(
            grantee,
            tables=[Table.QUEUES],
            actions=["PutItem", "UpdateItem"],
            only=[CLEANUP_PARTITION],
        )

    def grant_objects(
        self, grantee: iam.IGrantable, actions: Sequence[str], folders: Sequence[str]
    ) -> None:
        arns = [self.bucket.arn_for_objects(f"{folder}*") for folder in folders]
        allow(grantee, [f"s3:{action}" for action in actions], *arns)

    def grant_serving(self, grantee: iam.IGrantable) -> None:
        """Allow what the engine does to serve any request on any queue."""
        self.grant_reading(grantee, tables=list(Table))
        self.grant_writing(grantee, tables=list(Table))
        self.grant_reading_bodies(grantee)
        self.grant_objects(grantee, ["PutObject"], BODIES)
        self.grant_key(grantee, through="s3", actions=["GenerateDataKey"])

    def grant_reading_bodies(self, grantee: iam.IGrantable) -> None:
        self.grant_objects(grantee, ["GetObject"], BODIES)
        # The tick lists objects. The others need this for S3 to report a missing one as 404.
        allow(grantee, ["s3:ListBucket"], self.bucket.bucket_arn)
        self.grant_key(grantee, through="s3", actions=["Decrypt"])

    def grant_key(self, grantee: iam.IGrantable, *, through: str, actions: Sequence[str]) -> None:
        if self.encryption_key:
            via = {"kms:ViaService": f"{through}.{Stack.of(self).region}.amazonaws.com"}
            names = [f"kms:{action}" for action in actions]
            allow(grantee, names, self.encryption_key.key_arn, conditions={"StringEquals": via})
