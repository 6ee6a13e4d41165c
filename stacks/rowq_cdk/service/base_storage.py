"""IAM grants on a service's storage, whether it is in this app or imported."""

from collections.abc import Callable, Mapping, Sequence

from aws_cdk import Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from constructs import Construct

from rowq.store import lifetimes, payloads
from rowq.store.items import Table
from rowq_cdk.existing import table_output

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

# A payload's lifetime is stored in a tag, which both sending and reading extend.
PAYLOAD_ACTIONS = ("GetObject", "PutObject", "GetObjectTagging", "PutObjectTagging")


class BaseStorage(Construct):
    tables: Mapping[Table, dynamodb.ITable]
    bucket: s3.IBucket
    encryption_key: kms.IKey | None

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
        iam.Grant.add_to_principal(
            grantee=grantee,
            actions=[f"dynamodb:{action}" for action in actions],
            resource_arns=[self.tables[table].table_arn for table in tables],
            conditions=conditions or None,
        )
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

    def grant_bodies(self, grantee: iam.IGrantable, actions: Sequence[str]) -> None:
        iam.Grant.add_to_principal(
            grantee=grantee,
            actions=[f"s3:{action}" for action in actions],
            resource_arns=[self.bucket.arn_for_objects(f"{name}/*") for name in lifetimes.DAYS],
        )

    def grant_payloads(self, grantee: iam.IGrantable, actions: Sequence[str]) -> None:
        iam.Grant.add_to_principal(
            grantee=grantee,
            actions=[f"s3:{action}" for action in actions],
            resource_arns=[self.bucket.arn_for_objects(f"{payloads.PREFIX}*")],
        )

    def grant_serving(self, grantee: iam.IGrantable) -> None:
        """Allow what the engine does to serve any request on any queue."""
        self.grant_reading(grantee, tables=list(Table))
        self.grant_writing(grantee, tables=list(Table))
        self.grant_reading_bodies(grantee)
        self.grant_bodies(grantee, ["PutObject"])
        self.grant_key(grantee, through="s3", actions=["GenerateDataKey"])

    def grant_reading_bodies(self, grantee: iam.IGrantable) -> None:
        self.grant_bodies(grantee, ["GetObject"])
        # The tick lists objects. The others need this for S3 to report a missing one as 404.
        iam.Grant.add_to_principal(
            grantee=grantee, actions=["s3:ListBucket"], resource_arns=[self.bucket.bucket_arn]
        )
        self.grant_key(grantee, through="s3", actions=["Decrypt"])

    def grant_key(self, grantee: iam.IGrantable, *, through: str, actions: Sequence[str]) -> None:
        if self.encryption_key:
            service = f"{through}.{Stack.of(self).region}.amazonaws.com"
            iam.Grant.add_to_principal(
                grantee=grantee,
                actions=[f"kms:{action}" for action in actions],
                resource_arns=[self.encryption_key.key_arn],
                conditions={"StringEquals": {"kms:ViaService": service}},
            )


class ImportedStorage(BaseStorage):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        output: Callable[[str], str],
        encryption_key: kms.IKey | None,
    ) -> None:
        super().__init__(scope, construct_id)
        self.encryption_key = encryption_key
        self.tables = {
            kind: dynamodb.Table.from_table_name(self, kind.title(), output(table_output(kind)))
            for kind in Table
        }
        self.bucket = s3.Bucket.from_bucket_name(self, "Bodies", output("Bucket"))
