"""Finds a deployment's tables and bucket, or creates them without CloudFormation."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from rowq.store import lifetimes, payloads
from rowq.store.errors import StoreError
from rowq.store.items import EXPIRES, PARTITION, SORT, Table


@dataclass(frozen=True)
class Resources:
    tables: Mapping[Table, str]
    bucket: str

    @classmethod
    def named(cls, prefix: str) -> Self:
        return cls({table: f"{prefix}-{table}" for table in Table}, f"{prefix}-bodies")

    @classmethod
    def from_environment(cls) -> Self:
        try:
            tables = {table: os.environ[f"ROWQ_{table.upper()}_TABLE"] for table in Table}
            return cls(tables, os.environ["ROWQ_BUCKET"])
        except KeyError as missing:
            raise StoreError(f"The environment variable {missing} is not set.") from None

    @classmethod
    def from_stack(cls, name: str, session: boto3.Session) -> Self:
        outputs = stack_outputs(name, session)
        try:
            tables = {table: outputs[f"{table.title()}Table"] for table in Table}
            return cls(tables, outputs["Bucket"])
        except KeyError as missing:
            raise StoreError(
                f"The stack {name} has no output {missing}. Is it a rowq stack, fully deployed?"
            ) from None


def stack_outputs(name: str, session: boto3.Session) -> dict[str, str]:
    with _as_store_error(f"read the stack {name}"):
        stack = session.client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
    return {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}


def create_resources(resources: Resources, session: boto3.Session) -> None:
    """Create whatever is missing, and wait until it can be used."""
    with _as_store_error("create the tables"):
        _create_tables(list(resources.tables.values()), session)
    with _as_store_error(f"create the bucket {resources.bucket}"):
        _create_bucket(resources.bucket, session)


def _create_tables(names: list[str], session: boto3.Session) -> None:
    dynamodb = session.client("dynamodb")
    for name in names:
        with suppress(dynamodb.exceptions.ResourceInUseException):
            dynamodb.create_table(
                TableName=name,
                BillingMode="PAY_PER_REQUEST",
                KeySchema=[
                    {"AttributeName": PARTITION, "KeyType": "HASH"},
                    {"AttributeName": SORT, "KeyType": "RANGE"},
                ],
                AttributeDefinitions=[
                    {"AttributeName": key, "AttributeType": "S"} for key in (PARTITION, SORT)
                ],
            )
    for name in names:
        dynamodb.get_waiter("table_exists").wait(
            TableName=name, WaiterConfig={"Delay": 1, "MaxAttempts": 300}
        )
        keys = dynamodb.describe_table(TableName=name)["Table"]["KeySchema"]
        if [key["AttributeName"] for key in keys] != [PARTITION, SORT]:
            raise StoreError(f"The table {name} exists, and its keys are not rowq's.")
        ttl = dynamodb.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
        if ttl["TimeToLiveStatus"] == "DISABLED":
            dynamodb.update_time_to_live(
                TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": EXPIRES}
            )


def _create_bucket(name: str, session: boto3.Session) -> None:
    s3 = session.client("s3")
    region = s3.meta.region_name
    # S3 rejects a LocationConstraint in us-east-1, and requires one everywhere else.
    location: dict[str, Any] = {"CreateBucketConfiguration": {"LocationConstraint": region}}
    with suppress(s3.exceptions.BucketAlreadyOwnedByYou):
        s3.create_bucket(Bucket=name, **({} if region == "us-east-1" else location))

    # A put replaces every rule, so the rules that the bucket's owner has added are read first.
    rules: dict[str, Any] = {}
    try:
        found = s3.get_bucket_lifecycle_configuration(Bucket=name)["Rules"]
        rules = {rule["ID"]: rule for rule in found}
    except ClientError as error:
        if error.response["Error"]["Code"] != "NoSuchLifecycleConfiguration":
            raise

    def expire(rule_id: str, days: int, objects: Mapping[str, Any]) -> None:
        expiration = {"Status": "Enabled", "Filter": objects, "Expiration": {"Days": days}}
        rules[rule_id] = {"ID": rule_id, **expiration}

    for lifetime, days in lifetimes.DAYS.items():
        expire(f"rowq-{lifetime}", days, {"Prefix": f"{lifetime}/"})
    for days in payloads.DAYS:
        tags = [{"Key": payloads.TAG, "Value": str(days)}]
        expire(f"rowq-payloads-{days}d", days, {"And": {"Prefix": payloads.PREFIX, "Tags": tags}})
    s3.put_bucket_lifecycle_configuration(
        Bucket=name, LifecycleConfiguration={"Rules": list(rules.values())}
    )


@contextmanager
def _as_store_error(attempt: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"Cannot {attempt}: {error}") from error
