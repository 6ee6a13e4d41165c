"""Everything that holds messages or issued keys. By default it outlives the stack."""

from collections.abc import Callable
from typing import cast

from aws_cdk import Duration, RemovalPolicies, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_secretsmanager as secrets
from constructs import Construct

from rowq.store import lifetimes, payloads
from rowq.store.items import EXPIRES, PARTITION, SORT, Table
from rowq_cdk.existing import ExistingStorage
from rowq_cdk.service.base_storage import BaseStorage

# The tables that have a stream, and the attribute in which `Custom::RowqTables` gives its ARN.
STREAMS = {Table.VISIBILITY: "StreamArn", Table.MESSAGES: "MessagesStreamArn"}
# The due time of a message is unknown to the bucket of AWS's extended client, so that bucket keeps
# each payload for the longest schedule.
EXTENDED_CLIENT_DAYS = 450


class Storage(BaseStorage):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        encryption_key: kms.IKey | None,
        existing: ExistingStorage | None,
        removal_policy: RemovalPolicy,
        warm_throughput: dynamodb.WarmThroughput | None,
    ) -> None:
        if removal_policy is RemovalPolicy.SNAPSHOT:
            raise ValueError("A service's removal_policy cannot be SNAPSHOT.")
        if existing and (warm_throughput or removal_policy is RemovalPolicy.DESTROY):
            raise ValueError(
                "The stack does not own existing storage, so it can neither destroy it nor set its "
                "warm_throughput."
            )
        super().__init__(scope, construct_id, encryption_key)
        self.removal_policy = removal_policy
        self._is_disposable = removal_policy is RemovalPolicy.DESTROY
        self._warm_throughput = warm_throughput
        self.existing = existing
        if existing:
            self.use_existing(existing.tables, existing.bucket)
        else:
            self.tables = {kind: self._table(kind) for kind in Table}
            self.bucket = self._bucket("Bodies", _expiry_rules())
        self.key_root_arn = existing.key_root_secret_arn if existing else self._key_root()
        self.extended_client_bucket = self._extended_client_bucket()
        # This also retains the bucket's policy, without which the bucket would stop requiring TLS.
        RemovalPolicies.of(self).apply(removal_policy)

    def use_streams(self, attribute: Callable[[str], str]) -> None:
        """Use the stream ARNs that `Custom::RowqTables` returns for existing tables."""
        streamed = {
            kind: dynamodb.Table.from_table_attributes(
                self,
                "Streamed" if kind is Table.VISIBILITY else f"Streamed{kind.title()}",
                table_name=self.tables[kind].table_name,
                table_stream_arn=attribute(name),
            )
            for kind, name in STREAMS.items()
        }
        self.tables = {**self.tables, **streamed}

    def _extended_client_bucket(self) -> s3.IBucket:
        """That client chooses its own keys and needs a whole bucket. The service has no access."""
        if self.existing and (name := self.existing.extended_client_bucket):
            return s3.Bucket.from_bucket_name(self, "ExtendedClient", name)
        expiry = s3.LifecycleRule(
            expiration=Duration.days(EXTENDED_CLIENT_DAYS),
            abort_incomplete_multipart_upload_after=Duration.days(1),
        )
        return self._bucket("ExtendedClient", [expiry])

    def _bucket(self, construct_id: str, rules: list[s3.LifecycleRule]) -> s3.IBucket:
        key = self.encryption_key
        return s3.Bucket(
            self,
            construct_id,
            encryption=s3.BucketEncryption.KMS if key else s3.BucketEncryption.S3_MANAGED,
            encryption_key=key,
            # Without it, KMS bills a request for each body.
            bucket_key_enabled=True if key else None,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            enforce_ssl=True,
            lifecycle_rules=rules,
            removal_policy=self.removal_policy,
            auto_delete_objects=self._is_disposable,
        )

    def _key_root(self) -> str:
        secret = secrets.Secret(
            self,
            "KeyRoot",
            description="rowq derives the keys that it issues from this. Changing it revokes them.",
            generate_secret_string=secrets.SecretStringGenerator(
                password_length=64, exclude_punctuation=True
            ),
        )
        return cast(secrets.CfnSecret, secret.node.default_child).attr_id

    def _table(self, table: Table) -> dynamodb.Table:
        return dynamodb.Table(
            self,
            table.title(),
            partition_key=dynamodb.Attribute(name=PARTITION, type=dynamodb.AttributeType.STRING),
            sort_key=dynamodb.Attribute(name=SORT, type=dynamodb.AttributeType.STRING),
            time_to_live_attribute=EXPIRES,
            stream=dynamodb.StreamViewType.NEW_AND_OLD_IMAGES if table in STREAMS else None,
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            encryption=dynamodb.TableEncryption.CUSTOMER_MANAGED
            if self.encryption_key
            else dynamodb.TableEncryption.AWS_MANAGED,
            encryption_key=self.encryption_key,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            deletion_protection=not self._is_disposable,
            # The queues table holds no messages, and warming a table is billed.
            warm_throughput=None if table is Table.QUEUES else self._warm_throughput,
        )


def _expiry_rules() -> list[s3.LifecycleRule]:
    """A body's lifetime is in its key. A payload's is in a tag, because it can be extended."""
    return [
        s3.LifecycleRule(id=name, prefix=f"{name}/", expiration=Duration.days(days))
        for name, days in lifetimes.DAYS.items()
    ] + [
        s3.LifecycleRule(
            id=f"payloads-{days}d",
            prefix=payloads.PREFIX,
            tag_filters={payloads.TAG: str(days)},
            expiration=Duration.days(days),
        )
        for days in payloads.DAYS
    ]
